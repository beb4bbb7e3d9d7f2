"""The few words of other languages, and of some code bases, that a reader of logs needs."""

import re
import unicodedata

_WORDS = {
    "epochs": "[eé]pocas|epochen|[eé]poques|训练轮数|总轮数|轮数",
    "training finished": "训练(?:完成|结束|完毕)|訓練(?:完成|結束)|学習(?:完了|終了)|학습 완료"
    "|обучение завершено|entrenamiento (?:completado|finalizado)"
    "|treinamento conclu[ií]do|entra[iî]nement termin[eé]",
    "no improvement": "(?:未|没有|无)(?:改善|提升)|sin mejora|sem melhor(?:a|ia)",
    "epoch": "[eé]poca|epoche|[eé]poque|epoka|epizoda|эпоха|епоха"
    "|エポック|에폭|에포크|轮次|輪次|周期",
    "val": "validaci[oó]n|valida[cç][aã]o|validazione|validierung|walidacja|do[gğ]rulama|validasi"
    "|валидаци\\w{1,4}|验证集?|驗證集?|検証|검증|cur metric",
    "test": "prueba|teste|тест\\w{0,5}|测试集?|測試集?|テスト|테스트",
    "train": "entrenamiento|treino|treinamento|entra[iî]nement|addestramento|обучени\\w"
    "|训练集?|訓練集?|学習|훈련|학습",
    "loss": "p[eé]rdida|perda|perdita|perte|verlust|strata|потер\\w{1,2}|损失值?|損失|손실",
    "accuracy": "exactitud|acur[aá]cia|accuratezza|genauigkeit|точность"
    "|准确率|準確率|正解率|精度|정확도",
    "best": "mejor|melhor|migliore?|meilleure?|beste[rsn]?|legjobb|лучш\\w{2}"
    "|最佳|最优|最好|最良|최고|최적",
    "early stopping": "parada temprana|ранняя остановка|早停|提前停止|早期終了|조기 종료",
    "done": "完成|完了|완료",
    "time": "tiempo|tempo|temps|zeit|время|时间|時間|耗时|用时|시간",
}
_ANY = re.compile(
    "|".join(f"((?<![a-z])(?:{it})(?![a-z])|(?=[^ -~])(?:{it}))" for it in _WORDS.values()),
    re.IGNORECASE,
)
_IN_ASCII = re.compile(
    "epoca|epoche|epoque|epoka|entrenam|mejora|melhor"
    "|validac|validaz|validie|verlust|perd[ia]|cur metric"
)
_NTH_EPOCH = re.compile(r"第 ?(\d{1,9}(?: ?/ ?\d{1,9})?) ?(?:[轮輪]次?|个? ?epoch)", re.IGNORECASE)
_ENGLISH = list(_WORDS)
# Matches a letter, an accent, a space or a table's rule beyond ASCII, and no block of a bar.
_OTHER_LETTER = re.compile(r"[^\W\x00-\x7f]|[\xa0\u0300-\u036f\u2502\u2503]")


def in_english(text: str) -> str:
    """The text with those words replaced. Most lines have none, and are passed on as they are."""
    has_other_letters = not text.isascii() and _OTHER_LETTER.search(text)
    if not (has_other_letters or _IN_ASCII.search(text.lower())):
        return text
    text = re.sub("[\u2502\u2503]", "|", unicodedata.normalize("NFKC", text))
    text = _NTH_EPOCH.sub(r" epoch \1 ", text)
    text = _ANY.sub(lambda found: f" {_ENGLISH[(found.lastindex or 1) - 1]} ", text)
    return re.sub(" {2,}", " ", text)
