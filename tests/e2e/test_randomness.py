"""Sandboxes are copies of one process, so every generator must be seeded again in each."""

from harness import outputs

RUNS = 30


def assert_never_repeats(run):
    draws = [outputs(run()) for _ in range(RUNS)]
    distinct = {source: len({draw[source] for draw in draws}) for source in draws[0]}
    assert distinct == dict.fromkeys(distinct, RUNS)


PYTHON = """
    import os, random, secrets, uuid
    def run(inputs):
        return {"random": random.random(), "secrets": secrets.token_hex(),
                "os": os.urandom(9).hex(), "uuid4": str(uuid.uuid4()), %s}
"""

JAVASCRIPT = """
    const crypto = require("crypto");
    const main = () => ({
      math: Math.random(), bytes: crypto.randomBytes(9).toString("hex"), id: crypto.randomUUID(),
      int: crypto.randomInt(2 ** 47), web: String(crypto.getRandomValues(new Uint32Array(2))),
      key: crypto.createECDH("prime256v1").generateKeys("hex"),
      context: require("vm").runInNewContext("Math.random()"), %s
    });
"""


def test_python(daemon):
    daemon.warm("python-std", "python", "# random")
    assert_never_repeats(lambda: daemon.python(PYTHON % ""))


def test_python_libraries(daemon):
    daemon.warm("python-libs", "python", "# tempfile")
    more = """'name': __import__('tempfile').mktemp(),
              'ssl': __import__('ssl').RAND_bytes(9).hex()"""
    assert_never_repeats(lambda: daemon.python(PYTHON % more))


def test_numpy_and_pandas(daemon):
    daemon.warm("python-data", "python", "# numpy")
    more = """'global': (np := __import__('numpy')).random.rand(),
              'generator': np.random.default_rng().random(),
              'sample': str(__import__('pandas').Series(range(99)).sample(9).to_list())"""
    assert_never_repeats(lambda: daemon.python(PYTHON % more))


def test_node(daemon, node24):
    more = """lodash: require("lodash").random(0, 1, true), uuid: require("uuid").v4(),
              node: require("uuid").v1().slice(-12), v7: require("uuid").v7().slice(-12),
              words: String(require("crypto-js").lib.WordArray.random(9))"""
    for server in daemon, node24:
        assert_never_repeats(lambda: server.javascript(JAVASCRIPT % ""))
        server.warm("node-libs", "javascript", "// lodash")
        assert_never_repeats(lambda: server.javascript(JAVASCRIPT % more))


def test_the_address_layout_and_hash_seed_are_shared_only_by_forks(daemon, cold):
    code = "def run(): return {'stack': %s, 'hash': hash('text')}" % (
        "[line for line in open('/proc/self/maps') if '[stack]' in line][0].split()[0][-12:]")
    for server, distinct in (daemon, range(1, 3)), (cold, range(3, 5)):  # A server may be replaced.
        draws = [outputs(server.python(code)) for _ in range(4)]
        assert all(len({draw[name] for draw in draws}) in distinct for name in ("stack", "hash"))


def test_math_random_is_uniform(daemon):
    counts = outputs(daemon.javascript("""
        function main() {
          const counts = new Array(10).fill(0);
          for (let i = 0; i < 100000; i++) counts[Math.floor(Math.random() * 10)]++;
          return { counts };
        }
    """))["counts"]
    assert len(counts) == 10 and all(9300 < count < 10700 for count in counts)  # Seven sigma.
