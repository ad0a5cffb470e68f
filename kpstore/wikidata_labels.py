"""The English labels of Wikidata's commonest properties and units (CC0; the lists are model-written).

A file of entities rarely holds these records. A record in the store always wins.
"""


def _labels(listed: str) -> dict[str, str]:
    return dict(item.strip().split(" ", 1) for item in " ".join(listed.split()).split(";"))


COMMON_PROPERTIES = _labels("""
P6 head of government; P17 country; P19 place of birth; P20 place of death; P21 sex or gender; P22 father; P25 mother;
P26 spouse; P27 country of citizenship; P30 continent; P31 instance of; P35 head of state; P36 capital;
P37 official language; P38 currency; P39 position held; P40 child; P47 shares border with; P50 author; P53 family;
P54 member of sports team; P57 director; P58 screenwriter; P59 constellation; P61 discoverer or inventor;
P69 educated at; P84 architect; P85 anthem; P86 composer; P97 noble title; P98 editor; P101 field of work;
P102 member of political party; P103 native language; P105 taxon rank; P106 occupation; P108 employer;
P110 illustrator; P112 founded by; P113 airline hub; P115 home venue; P118 league; P119 place of burial;
P122 basic form of government; P123 publisher; P127 owned by; P131 located in the administrative territorial entity;
P135 movement; P136 genre; P137 operator; P138 named after; P140 religion or worldview; P144 based on;
P149 architectural style; P150 contains the administrative territorial entity; P155 follows; P156 followed by;
P157 killed by; P159 headquarters location; P161 cast member; P162 producer; P163 flag; P166 award received;
P169 chief executive officer; P170 creator; P171 parent taxon; P172 ethnic group; P175 performer; P176 manufacturer;
P178 developer; P179 part of the series; P180 depicts; P184 doctoral advisor; P185 doctoral student;
P186 made from material; P190 twinned administrative body; P194 legislative body; P195 collection;
P206 located in or next to body of water; P225 taxon name; P241 military branch; P246 element symbol;
P249 ticker symbol; P264 record label; P272 production company; P274 chemical formula; P275 copyright license;
P276 location; P277 programmed in; P279 subclass of; P281 postal code; P282 writing system; P286 head coach;
P287 designed by; P306 operating system; P344 director of photography; P348 software version identifier;
P355 has subsidiary; P361 part of; P364 original language of film or TV show; P395 licence plate code; P400 platform;
P403 mouth of the watercourse; P404 game mode; P407 language of work or name; P410 military rank; P412 voice type;
P413 position played on team; P414 stock exchange; P421 located in time zone; P425 field of this occupation;
P449 original broadcaster; P451 unmarried partner; P452 industry; P461 opposite of; P462 color; P463 member of;
P473 local dialing code; P474 country calling code; P488 chairperson; P495 country of origin; P509 cause of death;
P512 academic degree; P527 has part; P530 diplomatic relation; P551 residence; P569 date of birth; P570 date of death;
P571 inception; P575 time of discovery or invention; P576 dissolved, abolished or demolished date;
P577 publication date; P580 start time; P582 end time; P585 point in time; P607 conflict; P610 highest point;
P625 coordinate location; P641 sport; P664 organizer; P674 characters; P676 lyricist; P706 located on terrain feature;
P710 participant; P734 family name; P735 given name; P737 influenced by; P740 location of formation; P742 pseudonym;
P749 parent organization; P750 distributed by; P793 significant event; P800 notable work; P802 student;
P840 narrative location; P856 official website; P915 filming location; P921 main subject; P937 work location;
P1001 applies to jurisdiction; P1037 director / manager; P1038 relative; P1050 medical condition;
P1056 product or material produced; P1066 student of; P1081 Human Development Index; P1082 population;
P1083 maximum capacity; P1086 atomic number; P1101 floors above ground; P1104 number of pages;
P1113 number of episodes; P1128 employees; P1142 political ideology; P1196 manner of death; P1198 unemployment rate;
P1303 instrument; P1308 officeholder; P1344 participant in; P1346 winner; P1365 replaces; P1366 replaced by;
P1376 capital of; P1411 nominated for; P1412 languages spoken, written or signed; P1416 affiliation;
P1433 published in; P1435 heritage designation; P1441 present in work; P1448 official name; P1449 nickname;
P1451 motto text; P1454 legal form; P1476 title; P1477 birth name; P1532 country for sport; P1549 demonym;
P1559 name in native language; P1619 date of official opening; P1622 driving side; P1705 native label;
P1813 short name; P1830 owner of; P1971 number of children; P2031 work period (start); P2032 work period (end);
P2043 length; P2044 elevation above sea level; P2046 area; P2047 duration; P2048 height; P2049 width; P2067 mass;
P2120 radius; P2130 capital cost; P2131 nominal GDP; P2139 total revenue; P2142 box office; P2218 net worth;
P2250 life expectancy; P2295 net profit; P2386 diameter; P2437 number of seasons; P2936 language used; P3373 sibling;
P6375 street address; P6886 writing language
""")
COMMON_UNITS = _labels("""
Q11573 metre; Q828224 kilometre; Q174728 centimetre; Q174789 millimetre; Q3710 foot; Q218593 inch; Q253276 mile;
Q25343 square metre; Q712226 square kilometre; Q35852 hectare; Q81292 acre; Q232291 square mile; Q11582 litre;
Q25517 cubic metre; Q11570 kilogram; Q41803 gram; Q191118 tonne; Q100995 pound; Q11574 second; Q7727 minute;
Q25235 hour; Q573 day; Q23387 week; Q5151 month; Q577 year; Q24564698 years old; Q4917 United States dollar;
Q4916 euro; Q25224 pound sterling; Q25267 degree Celsius; Q11579 kelvin; Q11229 percent; Q28390 degree; Q25236 watt;
Q180154 kilometre per hour; Q182429 metre per second; Q1811 astronomical unit; Q531 light-year
""")
NO_UNIT = "Q199"  # the number 1
