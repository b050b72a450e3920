"""Made-up people. Each split has family names of its own, so no two splits share a customer."""

from datetime import date, timedelta

from msgspec import Struct

from statebox.worlds.chance import Chance
from statebox.worlds.settings import Language, Split

_GIVEN = "Ada Bram Cleo Dov Edda Finn Greta Hugo Ines Joss Kira Lev Mina Nico Orla Pim Rhea Sol Tova Wren"
_FAMILY = {
    "train": "Ambercroft Bramblewisp Cinderwhistle Dapplemoor Emberquill Fernwhistle Glimmerbrook "
    "Hazelwisp Inkwhistle Juniperfall Kettlewisp Lanternfield Mossquill Nettlewhisk Otterwisp Pebblewhisk",
    "test": "Quincewhistle Rookwhisk Sorrelwisp Tansyquill Umberwhisk Velvetmoor Wrenwhistle Yarrowquill",
    "unseen": "Acornwhisk Birchwhistle Cloverquill Duskwhisk Elmwhistle Foxquill Gorsewisp Heronwhisk",
}
# Each Chinese name is written Traditional/Simplified/pinyin.
_CHINESE_GIVEN = (
    "小嵐/小岚/xiaolan 子軒/子轩/zixuan 若晴/若晴/ruoqing 書瑤/书瑶/shuyao 明遠/明远/mingyuan "
    "思齊/思齐/siqi 雨桐/雨桐/yutong 承澤/承泽/chengze 安寧/安宁/anning 景然/景然/jingran"
)
_CHINESE_FAMILY = {
    "train": "雲杉/云杉/yunshan 星橋/星桥/xingqiao 霧港/雾港/wugang 竹燈/竹灯/zhudeng "
    "紙鳶/纸鸢/zhiyuan 松濤/松涛/songtao 螢川/萤川/yingchuan 麥浪/麦浪/mailang",
    "test": "鯨嶼/鲸屿/jingyu 楓鈴/枫铃/fengling 硯池/砚池/yanchi 鷺汀/鹭汀/luting",
    "unseen": "苔徑/苔径/taijing 橘頌/橘颂/jusong 鶴帆/鹤帆/hefan 蘆笛/芦笛/ludi",
}


class Person(Struct, frozen=True):
    name: str
    email: str
    birth_date: str
    phone: str


def names(split: Split, language: Language) -> list[tuple[str, str]]:
    """Each full name, with the form that it takes in an email address."""
    if language == "en":
        return [(f"{g} {f}", f"{g}.{f}".lower()) for f in _FAMILY[split].split() for g in _GIVEN.split()]
    script = 0 if language == "zh-Hant" else 1
    families = [name.split("/") for name in _CHINESE_FAMILY[split].split()]
    givens = [name.split("/") for name in _CHINESE_GIVEN.split()]
    return [(f[script] + g[script], f"{g[2]}.{f[2]}") for f in families for g in givens]


def draw_person(chance: Chance, name: str, mailbox: str) -> Person:
    born = date(1955, 1, 1) + timedelta(days=chance.number(0, 16_000))
    return Person(name, f"{mailbox}{chance.number(10, 99)}@example.com", born.isoformat(), draw_phone(chance))


def draw_phone(chance: Chance) -> str:
    """555-0100 to 555-0199 are kept for fiction."""
    return f"{chance.number(201, 989)}-555-{chance.number(100, 199):04}"
