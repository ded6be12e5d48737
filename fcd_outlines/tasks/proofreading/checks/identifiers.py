"""Case numbers, identity numbers, credit codes and addresses."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache

import stdnum
from stdnum import numdb
from stdnum.cn import ric, uscc

from fcd_outlines.cache import Arrays, cached, digest, from_array, to_array
from fcd_outlines.law.document import Document
from fcd_outlines.law.document.dates import in_chinese
from fcd_outlines.law.document.parties import ROLE
from fcd_outlines.law.document.prose import Stretch, stretch, within
from fcd_outlines.law.findings import Finding
from fcd_outlines.tasks.proofreading.checks.check import check

_PROVINCES = dict(
    re.findall(
        r"(\w):(\w+)",
        "京:北京 津:天津 冀:河北 晋:山西 内:内蒙古 辽:辽宁 吉:吉林 黑:黑龙江 沪:上海 苏:江苏 "
        "浙:浙江 皖:安徽 闽:福建 赣:江西 鲁:山东 豫:河南 鄂:湖北 湘:湖南 粤:广东 桂:广西 琼:海南 "
        "渝:重庆 川:四川 黔:贵州 云:云南 藏:西藏 陕:陕西 甘:甘肃 青:青海 宁:宁夏 新:新疆",
    )
)
_CASE_NUMBER = re.compile(
    r"(?P<open>[（\[［〔【]?)(?<!\d)(?P<year>\d{2,5})(?P<close>[）\]］〕】]?) ?"
    r"(?P<court>最高法|(?!年)[一-鿿]{1,6}?\d{0,6})(?P<type>[刑民行执赔][一-鿿]{0,3}?)(?P<old>字?第?)"
    r"(?P<serial>\d{1,7}(?:[-－]\d{1,3})?)(?P<end>号|(?![\d\-－之×X*、]))"
)
_LIKE_A_CASE_NUMBER = re.compile(r"[（\[〔]?\d{4}[^\s×X*某]{4,22}号")
_COURT = re.compile(rf"(?<!\S)({'|'.join(_PROVINCES.values())})\S{{0,24}}法院")
# What may follow 刑, 民 or 行 under the rules on case numbers of 2016.
_STAGES = "[初终再申监抗核复辖更他特督催破撤算保审医止没认请协赔强清救令调]|诉前"
_NEW_RULES = 2016
_BRANCHES = {"criminal": "刑", "civil": "民", "administrative": "行"}

_IDENTITY = re.compile(
    r"(?P<label>身份证?(?:件?号码?)?[为是： ]*)(?P<number>\d{14,20}[\dXx])(?![\d*×Xx])"
    r"|(?<![\dA-Za-z])(?P<bare>[1-8]\d{5}(?:19|20)\d\d[01]\d[0-3]\d{4}[\dXx])(?![\dA-Za-z])"
)
_SEX = re.compile("(?<=，)[男女](?=，)|(?<=性别：)[男女]")
_SOMEONE = re.compile(f"{ROLE}|代[理表]人|辩护人|姓名")
_DETAILS_REACH = 150
_CREDIT_CODE = re.compile(r"信用代码[为是： ]*([\dA-Z]{15,21})(?![\dA-Za-z*×])")
_ADDRESS = re.compile(
    rf"({'|'.join(_PROVINCES.values())})(?:省|[一-鿿]{{0,3}}自治区)([一-鿿]{{2,4}}?[市县])"
)


@check(
    "identifier",
    wrong=[
        "刑事判决书\n⟦（2023）京0101刑出12号⟧",
        "刑事判决书\n⟦（2023）京0101刑初12⟧\n",
        "刑事判决书\n⟦（2023）京0101民初12号⟧",
        "刑事判决书\n⟦（203）京0101刑初12号⟧",
        "民事判决书\n⟦（2023）京010民初12号⟧",
        "民事判决书\n⟦（2023）0101民初12号⟧",
        "民事判决书\n⟦2023京0101民初12号⟧",
        "民事判决书\n⟦[2023]京0101民初12号⟧",
        "民事判决书\n⟦（2023）京0101民初字第12号⟧",
        "浙江省青禾县人民法院\n民事判决书\n⟦（2023）苏0101民初12号⟧",
    ],
    right=[
        "北京市第一中级人民法院\n民事判决书\n（2023）京01民终12号",
        "刑事判决书\n（2014）青刑初字第12号\n检察院以青检刑诉〔2014〕8号起诉书指控。",
        "民事判决书\n（2021）最高法民再12号",
    ],
)
def malformed_case_number(document: Document) -> Iterator[Finding]:
    for match in document.matches(_CASE_NUMBER, document.parts.body):
        own = document.parts.heading.holds(stretch(match))
        coded = match["court"][-1].isdecimal() or match["court"] == "最高法"
        if (coded or own) and (fault := _fault(document, match, own, coded)):
            yield Finding(stretch(match), f"案号有误：{fault}。")
    heading = document.parts.heading
    own_number = document.search(_LIKE_A_CASE_NUMBER, heading)
    if own_number and not document.search(_CASE_NUMBER, heading):
        yield Finding(stretch(own_number), "案号应依次是年份、法院代字、类型代字和编号。")


@check(
    "identifier",
    wrong=[
        "民事判决书\n（⟦2021⟧）京0101民初12号\n借款纠纷一案，本院于2023年4月3日立案。",
        "民事判决书\n（⟦2032⟧）京0101民初12号\n经审理查明，2022年5月借款。判决如下：驳回。\n二〇二三年六月一日",
    ],
    right=["刑事判决书\n（2023）京0101刑初2号\n检察院于2022年12月30日向本院提起公诉。"],
)
def year_of_the_case_number(document: Document) -> Iterator[Finding]:
    if not (year := document.case_year):
        return
    steps = within(document.steps, document.parts.facts)[:3]
    filed = next((s for s in steps if s.is_here and s.name in ("起诉", "立案")), None)
    signed, last = document.signed, max((day.year for day in document.events), default=0)
    if signed and 0 < last <= signed.year < int(year[0]):
        yield Finding(stretch(year), "案号的年份晚于落款日期。", [signed])
    elif filed and filed.day.year > int(year[0]) and not (signed and signed.year < filed.day.year):
        reason = f"案号的年份早于{filed.name}的日期（{document.quote(filed.day)}）。"
        yield Finding(stretch(year), reason, [filed.day])


def _fault(document: Document, match: re.Match[str], own: bool, coded: bool) -> str:
    year, kind, court = int(match["year"]), match["type"], match["court"]
    digits = len(re.sub(r"\D", "", court))
    seat = document.search(_COURT, document.parts.heading)
    province = next((short for short, name in _PROVINCES.items() if seat and seat[1] == name), "")
    new = coded and year >= _NEW_RULES
    faults = {
        "年份应是四位数": not 1949 <= year <= 2099,
        "末尾缺少“号”字": not match["end"],
        "年份应放在圆括号内": new and match["open"] + match["close"] != "（）",
        "2016年起的案号不用“字第”": new and match["old"],
        f"“{kind}”不是案件类型的代字": new
        and kind[0] in "刑民行"
        and not re.fullmatch(f"(?:{_STAGES})+", kind[1:]),
        "法院代字应是省份简称加两位或四位数字": new
        and digits
        and (digits not in (2, 4) or court[0] not in [*_PROVINCES, *"兵军"]),
        f"“{kind[0]}”与文书的种类不符": own
        and kind[0] in "刑民行"
        and kind[0] != _BRANCHES.get(document.kind),
        f"本院所在省份的简称是“{province}”": own
        and new
        and digits
        and province
        and court[0] not in (province, "兵"),
    }
    return next((fault for fault, found in faults.items() if found), "")


@check(
    "identifier",
    wrong=[
        "林某，男，公民身份号码⟦110101199003070012⟧。",
        "林某，男，身份证号⟦11010119900307001⟧。",
        "林某，男，1991年3月7日出生，身份证号⟦110101199003070011⟧。",
        "林某，女，1990年3月7日出生，身份证号⟦110101199003070011⟧。",
    ],
    right=[
        "林某，男，1990年3月7日出生，身份证号110101199003070011。",
        "林某，男，身份证号110101********0011。",
        "订单号110101199003070012。",
    ],
)
def identity_number(document: Document) -> Iterator[Finding]:
    if not re.search(r"\d{15}", document.text):
        return
    for match in _IDENTITY.finditer(document.text):
        place = stretch(match, "number" if match["number"] else "bare")
        number, holder = document[place].upper(), _holders_details(document, place)
        births = [day for day in within(document.days, holder) if document.is_birth(day)]
        if len(number) == 15 or not (match["label"] or births):
            continue
        if len(number) != 18:
            yield Finding(place, f"身份证号应是18位，这里是{len(number)}位。")
        elif number[-1] != ric.calc_check_digit(number):
            yield Finding(place, "身份证号的校验位不符，其中至少有一位写错。")
        elif len(births) == 1 and len(document.matches(_IDENTITY, holder)) == 1:
            sex = document.search(_SEX, holder)
            if births[0].day and number[6:14] != f"{births[0].earliest:%Y%m%d}":
                born = in_chinese(births[0].earliest)
                reason = f"身份证号中的出生日期是{number[6:14]}，文中是{born}。"
                yield Finding(place, reason, births)
            elif sex and sex[0] != "女男"[int(number[16]) % 2]:
                yield Finding(place, "身份证号第17位所示的性别与文中不符。", [stretch(sex)])


def _holders_details(document: Document, number: Stretch) -> Stretch:
    """From the last person named before the number, to the next or the end of its sentence."""
    sentence = document.sentence(number.start)
    before = document.matches(
        _SOMEONE, Stretch(max(number.start - _DETAILS_REACH, 0), number.start)
    )
    after = document.search(_SOMEONE, Stretch(number.end, sentence.end))
    return Stretch(
        before[-1].end() if before else sentence.start, after.start() if after else sentence.end
    )


@check(
    "identifier",
    wrong=["统一社会信用代码：⟦91110101MA00000003⟧。"],
    right=["统一社会信用代码：91110101MA00000005。", "统一社会信用代码：91110101******000X。"],
)
def credit_code(document: Document) -> Iterator[Finding]:
    for match in _CREDIT_CODE.finditer(document.text):
        if not uscc.is_valid(match[1]) and "XX" not in match[1]:
            yield Finding(stretch(match, 1), "统一社会信用代码的位数或校验位不符。")


@check(
    "identifier",
    wrong=["住⟦安徽省南京市⟧。"],
    right=["住江苏省南京市。", "住安徽省青禾县。", "住四川省重庆市。"],
)
def place_in_another_province(document: Document) -> Iterator[Finding]:
    for match in _ADDRESS.finditer(document.text):
        homes = _provinces_of().get(match[2][:-1], [])
        # 重庆 and 海南 were once parts of other provinces.
        at_home = any(home.startswith((match[1], "重庆", "海南")) for home in homes)
        if match[2] in _provinces_of() and not at_home:
            yield Finding(stretch(match), f"{match[2]}在{'或'.join(homes)}。")


@cache
def _provinces_of() -> dict[str, list[str]]:
    """Every city and county that has had a code, with and without its last character."""
    stored = cached("provinces", digest(1, stdnum.__version__), _list_provinces)
    return from_array(stored["provinces"])


def _list_provinces() -> Arrays:
    provinces = defaultdict(set)
    for _, _, _, province, places in numdb.get("cn/loc").prefixes:
        for _, _, _, place, _ in places:
            for name in re.findall("[一-鿿]{3,}", place.get("county", "")):
                for key in (name, name[:-1], name[:2]):
                    provinces[key].add(province["province"])
    return {"provinces": to_array({place: sorted(own) for place, own in provinces.items()})}
