"""The token estimate, against counts recorded with ctok 1.3.0 (tokenizer 4.8, less the frame)."""

import base64
import hashlib
import json
import uuid

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jevfold.core.text.tokens import WEIGHT_PER_TOKEN, byte_weights, estimate_tokens, weight_of

DIGESTS = [hashlib.sha256(bytes([n])).digest() for n in range(30)]

PROSE = """\
The ferry left the harbour twenty minutes late, and by then the wind had turned. Most of the
passengers went below to drink tea, but a few stayed on deck to watch the lighthouse slide past.
Nobody mentioned the timetable. The captain had made the crossing for thirty years and believed
that a schedule was a kind of hope, useful mainly for deciding when to start worrying. When the
island finally appeared, grey and low against the evening sky, even the children stopped talking.
"""
CODE = """\
class RateLimiter:
    def __init__(self, capacity: int, refill_per_second: float) -> None:
        self.capacity = capacity
        self.tokens = float(capacity)
        self.refill_per_second = refill_per_second
        self.updated_at = time.monotonic()

    def try_acquire(self, cost: int = 1) -> bool:
        elapsed = time.monotonic() - self.updated_at
        self.tokens = min(self.capacity, self.tokens + elapsed * self.refill_per_second)
        if self.tokens < cost:
            return False  # the caller decides how long to wait
        self.tokens -= cost
        return True
"""
TYPESCRIPT = """\
export async function loadInvoices(client: ApiClient, page = 1): Promise<Invoice[]> {
  const response = await client.get(`/v2/invoices?page=${page}`, { timeoutMs: 5000 });
  if (!response.ok) {
    throw new BillingError(`Could not load page ${page}`, { cause: response.status });
  }
  const { items, hasMore } = (await response.json()) as InvoicePage;
  return hasMore ? [...items, ...(await loadInvoices(client, page + 1))] : items;
}
"""
MARKDOWN = """\
## Upgrading

1. **Back up** the database with `ledger dump --all`.
2. Read the [migration notes](docs/migrations.md), then run `ledger migrate`.

| Setting | Default | Meaning |
|---|---|---|
| `retry_limit` | 3 | How often a failed export is tried again |
| `batch_size` | 500 | Rows written in one transaction |

> **Note:** an interrupted migration can be resumed safely.
"""
CHINESE = """\
昨天晚上的部署失败了，原因是数据库连接池在高峰时段被耗尽。我们先回滚到上一个版本，
然后检查了慢查询日志，发现订单表缺少一个索引。请不要直接修改生产环境的配置，
先在测试环境里验证，再把结果告诉大家。周末如果天气好，我想带家人去山上走一走。
"""
JAPANESE = """\
昨夜のデプロイは、データベースの接続が足りなくなったため失敗しました。まず前の版に戻し、
遅いクエリの記録を調べたところ、注文テーブルに索引がないことが分かりました。
本番の設定は直接変更しないでください。週末に天気が良ければ、家族と山を歩きたいです。
"""
KOREAN = """\
어젯밤 배포는 데이터베이스 연결이 부족해서 실패했습니다. 먼저 이전 버전으로 되돌린 뒤
느린 쿼리 기록을 살펴보니 주문 테이블에 색인이 없었습니다. 운영 환경의 설정은 직접
바꾸지 말아 주세요. 주말에 날씨가 좋으면 가족과 함께 산에 가고 싶습니다.
"""
RUSSIAN = """\
Вчерашнее развёртывание не удалось, потому что закончились соединения с базой данных.
Сначала мы вернули прежнюю версию, затем изучили журнал медленных запросов и увидели,
что в таблице заказов нет индекса. Пожалуйста, не меняйте рабочие настройки напрямую.
"""
ORDERS = [
    {"id": 4100 + 37 * n, "status": status, "total": 19.5 * n, "paid": n % 2 == 0, "note": None}
    for n, status in enumerate(["pending", "shipped", "cancelled", "returned"] * 3)
]
FILES = ["Makefile", "README.md", "server.go", "server_test.go", "config.yaml", "go.sum"]

TEXTS = {
    "prose": PROSE,
    "Python": CODE,
    "TypeScript": TYPESCRIPT,
    "numbered code": "\n".join(f"{n:6}→{line}" for n, line in enumerate(CODE.split("\n"), 95)),
    "Markdown": MARKDOWN,
    "JSON": json.dumps(ORDERS, indent=2),
    "JSON on one line": json.dumps(ORDERS, separators=(",", ":")),
    "hashes": "\n".join(digest.hex() for digest in DIGESTS),
    "base64": base64.b64encode(b"".join(DIGESTS)).decode(),
    "UUIDs": "\n".join(str(uuid.UUID(bytes=digest[:16])) for digest in DIGESTS),
    "ls -l": "\n".join(
        f"-rw-r--r-- 1 build staff {731 * n**2:6} Mar {3 * n:2} 09:{7 * n:02} {name}"
        for n, name in enumerate(FILES, 1)
    ),
    "logs": "\n".join(
        f"2026-03-14T09:26:{n:02}.{n * 83:03}Z INFO [worker-{n % 3}] job {n * 917} done in {n}ms"
        for n in range(12)
    ),
    "Chinese": CHINESE,
    "Japanese": JAPANESE,
    "Korean": KOREAN,
    "Russian": RUSSIAN,
    "emoji": "🎉🚀 ✅ 🐢🌍🍕 👍 🔥🧪📦 ❌ 😅🙈 💡🛠️ 🌈🎸🐙 ✨",
    "spaces": "a" + " " * 4000 + "b",
    "a rule": "=" * 4000,
    "one letter": "x" * 4000,
}
COUNTS = {
    "prose": 156,
    "Python": 218,
    "TypeScript": 182,
    "numbered code": 265,
    "Markdown": 151,
    "JSON": 588,
    "JSON on one line": 383,
    "hashes": 1274,
    "base64": 1218,
    "UUIDs": 828,
    "ls -l": 202,
    "logs": 441,
    "Chinese": 129,
    "Japanese": 115,
    "Korean": 153,
    "Russian": 109,
    "emoji": 66,
    "spaces": 252,
    "a rule": 250,
    "one letter": 4000,
}


@pytest.mark.parametrize("kind", TEXTS)
def test_estimate_is_between_5_percent_under_and_20_percent_over(kind):
    assert 0.95 <= estimate_tokens(TEXTS[kind]) / COUNTS[kind] <= 1.20


@pytest.mark.slow
@given(st.lists(st.text(), min_size=1))
def test_lines_add_up_exactly(lines):
    assert weight_of("\n".join(lines)) == sum(map(weight_of, lines))


def test_a_long_text_weighs_byte_for_byte_what_its_lines_do():
    lines = [f"{text}\n".encode() for text in TEXTS.values()] * 9
    apart = b"".join(byte_weights(line).tobytes() for line in lines)
    assert byte_weights(b"".join(lines)).tobytes() == apart


def test_no_byte_is_free():
    every_pair = b"".join(pair.to_bytes(2) for pair in range(1 << 16))
    assert byte_weights(every_pair).min() >= 1


def test_a_surrogate_costs_what_its_replacement_does():
    assert weight_of("a\ud83d b\udc00") == weight_of("a\ufffd b\ufffd")


def test_nothing_costs_nothing():
    assert estimate_tokens("") == 0
    assert len(byte_weights(b"")) == 0


@given(st.text(min_size=1))
def test_the_estimate_is_the_weight_rounded_up(text):
    assert 0 <= estimate_tokens(text) * WEIGHT_PER_TOKEN - weight_of(text) < WEIGHT_PER_TOKEN
