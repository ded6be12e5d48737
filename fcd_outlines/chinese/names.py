"""The people, organisations and places that a document names."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from fcd_outlines.chinese import surnames
from fcd_outlines.chinese.dictionary import COMMON, dictionary
from fcd_outlines.chinese.script import HAN
from fcd_outlines.chinese.wording import legal_wording

Kind = Literal["person", "organisation", "place", "alias"]


class Name(NamedTuple):
    start: int
    end: int
    kind: Kind
    #: The document presents it as a name, so the same characters are that name wherever they stand.
    introduced: bool = False


_OFFICER = "审判[长员]|陪审员|书记员|检察[员官]|法官助理|执行员|仲裁员"
_ROLE = (
    f"{_OFFICER}|被告人?|原告人?|[被受]害人|嫌疑人|(?:上诉|申请|申诉|自诉|执行|第三|案外|代理|辩护"
    "|代表|负责|鉴定|同案|担保|保证|借款|出借|出租|承租|联系|经办|监护|继承|证)人|同案犯|罪犯|民警"
    "|伙同|经营者|[甲乙丙]方"
)
_AFTER_ROLE = r"(?:[（(][^（）()\n]{1,16}[）)])?(?:自报)?"
_ANY_NAME = rf"{HAN}{{1,8}}(?:[·•・.．]{HAN}{{1,8}}){{1,3}}|(?:{surnames.COMPOUND})?{HAN}{{1,3}}?"
_PERSONAL_DETAILS = (
    r"[，,]\s?(?:[男女][，,。]|曾用名|\d{4}年\d+月\d+日出?生)|[（(](?:曾用名|又名|绰号)"
)
_DATED = r"[二一][〇○O0零九]|\d{4}年"

# In each, the first group is a person's name, whatever its surname.
_INTRODUCTIONS = [
    re.compile(pattern)
    for pattern in (
        rf"(?:(?:{_ROLE}){_AFTER_ROLE}[：:\s]*|(?<!{HAN}))((?!{_ROLE}){HAN}{{2,4}}?|{_ANY_NAME})"
        rf"(?={_PERSONAL_DETAILS})",
        rf"(?:{_ROLE}){_AFTER_ROLE}[：:]\s*({_ANY_NAME})(?!{HAN})",
        rf"(?:{_OFFICER})\s*({_ANY_NAME})(?=$|\s|[，。、]|出庭|独任|担任|{_DATED}|(?:人民|代理?)?(?:{_OFFICER}))",
        rf"(?:{_ROLE})({_ANY_NAME})(?=诉称|辩称|述称|的证言|犯{HAN}{{2,12}}罪[，,一]|[，,]{HAN}{{2,20}}律师)",
    )
]
# 何某, 何某甲, 何××, 何×明. A given name after the mask is judged by what follows it.
_MASK = r"某+|[×*＊]{1,3}|[XxＸ]{1,2}(?![A-Za-z\d])"
_MASKED = re.compile(f"{HAN}(?:{_MASK})[甲乙丙丁戊]?")
_SURNAME = re.compile(f"(?=({surnames.COMPOUND}|[{surnames.PLAIN}])|([{surnames.OTHER}]))")
_ROLE_BEFORE = re.compile(rf"(?:{_ROLE}){_AFTER_ROLE}[：:\s]*(?={HAN})")
_HAN_RUN = re.compile(f"{HAN}+")

# The log-odds that the words around must give to a name, by its first character.
_ODDS_PLAIN, _ODDS_OTHER, _ODDS_NO_SURNAME = -4.5, -3.0, 2.5
# A role word or a list makes a name likelier than the banks' criminal cases suggest.
_AFTER_A_ROLE, _IN_A_LIST = 0.0, 1.0
# Given names often repeat a character, as in 婷婷.
_DOUBLED = 5.0
# What follows a given name after a mask is at least this likely to come after a name.
_ODDS_OF_AN_END = 0.0
# A common word that legal prose has this often is taken for that word.
_USUAL = 30

_ENDINGS: dict[Kind, tuple[str, int]] = {
    # What a name ends in, and how many characters before that surely belong to it.
    "organisation": (
        "(?:有限责任|股份有限|有限)?公司|集团|事务所|合作社|信用社|[支分]行|[经门]营部|门市部|商[行场城厦贸]|"
        "中心|超市|市场|宾馆|旅[馆社]|酒[楼吧]|饭庄|餐[厅馆]|网[吧咖站]|会所|医院|诊所|药房|学校|[中小大]学|"
        "幼儿园|[茶影]楼|山庄|商标|品牌|[店厂牌]|KTV|APP|[Aa]pp",
        4,
    ),
    "place": (
        "小区|社区|花园|[家公]园|公寓|大[厦道街桥楼]|广场|新村|街道|胡同|[东西南北中]?[路街]|"
        "[巷弄村镇乡屯庄苑县市区省]",
        2,
    ),
}
_LONGEST_NAME = {"organisation": 16, "place": 5}
_SUFFIXES = {kind: re.compile(endings) for kind, (endings, _) in _ENDINGS.items()}
# A name starts after the last word that leads up to one. Some of those words also occur in names.
_LEADS = re.compile(".*(?:[在于至到从系是的了对被将给把称]|通过|进入)")
_DOUBTFUL_LEADS = re.compile(".*[与和及向由为经往以]")
_SURE_LEADS = re.compile(f".*(?:{_ROLE}|[该其某本]|上述|一[家个间条]|[的了](?=.?$))")
_ALIAS = re.compile(
    rf"(?:曾用名|[又别化小乳]名|[绰外字商]号|[昵简自]称|[网店户品信]名称?|名[为叫])[为叫是：:]?({HAN}{{2,8}})"
)


def names(text: str) -> list[Name]:
    """They may overlap. It would rather take a phrase for a name than miss a name."""
    found = [*_people(text), *_named_by_ending(text)]
    return found + [Name(*match.span(1), "alias", True) for match in _ALIAS.finditer(text)]


def _people(text: str) -> Iterator[Name]:
    for pattern in _INTRODUCTIONS:
        for match in pattern.finditer(text):
            if len(match[1]) > 1:
                yield Name(*match.span(1), "person", True)
    before, after = (odds.tolist() for odds in legal_wording().person_odds(text))
    for match in _MASKED.finditer(text):
        start, end = match.span()
        given = _HAN_RUN.match(text, end, end + 1) and after[end + 1] > _ODDS_OF_AN_END
        yield Name(start, end + bool(given), "person")

    pair_uses = legal_wording().counts(text, 2)[1]
    after_role = {match.end() for match in _ROLE_BEFORE.finditer(text)}
    needed = dict.fromkeys(after_role, (_ODDS_NO_SURNAME, 1))
    for match in _SURNAME.finditer(text):
        needed[match.start()] = (_ODDS_PLAIN, len(match[1])) if match[1] else (_ODDS_OTHER, 1)
    for start, (odds, surname) in needed.items():
        run = _HAN_RUN.match(text, start, start + surname + 2)
        if not run or not (ends := range(start + surname + 1, run.end() + 1)):
            continue
        end = max(ends, key=lambda end: after[end] + _DOUBLED * (text[end - 1] == text[end - 2]))
        lead = max(before[start], _AFTER_A_ROLE) if start in after_role else before[start]
        listed = "、" in (text[start - 1 : start], text[end : end + 1])
        if lead + after[end] + _IN_A_LIST * listed < odds:
            continue
        if pair_uses[start + 1] < _USUAL or dictionary().tier(text[start : start + 2]) != COMMON:
            yield Name(start, end, "person", start in after_role)


def _named_by_ending(text: str) -> Iterator[Name]:
    for kind, suffix in _SUFFIXES.items():
        for match in suffix.finditer(text):
            end = match.start()
            run = _HAN_RUN.match(text[max(end - _LONGEST_NAME[kind], 0) : end][::-1])
            start = end - len(run[0]) if run else end
            surest = _ENDINGS[kind][1]
            for leads, least in ((_SURE_LEADS, 0), (_LEADS, 2), (_DOUBTFUL_LEADS, surest)):
                if lead := leads.match(text, start, max(end - least, start)):
                    start = lead.end()
            if end - start > 1:
                yield Name(start, match.end(), kind)
