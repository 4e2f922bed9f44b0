from harness import outputs

TOOLS = """bash sh curl git jq python3 python pip rg tree vi zip unzip node npm fc-list awk find
base64 head tail wc file less sudo wget xz""".split()


def test_shell_tools(daemon):
    reply = daemon.python("""
        import shutil, subprocess
        def run(inputs):
            script = '''set -e; pip --version; npm --version; git init -q .; echo '{"a": 7}' >f.json
                zip -q f.zip f.json; unzip -Z1 f.zip; jq .a <(cat f.json); whoami'''
            return {"missing": [tool for tool in inputs.tools if not shutil.which(tool)],
                    "printed": subprocess.check_output(["bash", "-c", script], text=True)}
    """, {"tools": TOOLS})
    assert outputs(reply)["missing"] == []
    assert outputs(reply)["printed"].endswith("f.json\n7\nsandbox\n")


def test_packages(any_python):
    assert outputs(any_python.python("""
        import httpx, jinja2, numpy, openpyxl, pandas, PIL.Image, requests, yaml, zoneinfo
        def run(inputs):
            return {"zone": str(pandas.Timestamp("2025-01-01", tz="Asia/Calcutta"))}
    """, fail_on_stderr=True)) == {"zone": "2025-01-01 00:00:00+05:30"}
    assert outputs(any_python.javascript("""
        const names = ["lodash", "dayjs", "moment", "uuid", "crypto-js", "qs", "axios"];
        const main = () => ({ loaded: names.filter((name) => require(name)).length });
    """, fail_on_stderr=True)) == {"loaded": 7}


def test_charts_draw_cjk_without_a_warning(any_python):
    """Missing glyphs would all be the same box."""
    assert outputs(any_python.python("""
        import matplotlib.pyplot as plt
        def draw(text):
            figure = plt.figure(figsize=(1, 1))
            figure.text(0.2, 0.2, text, size=30)
            figure.canvas.draw()
            return bytes(figure.canvas.buffer_rgba())
        def run(inputs):
            return {"pictures": len({draw(text) for text in ["季", "度", "あ", "한", ""]})}
    """, fail_on_stderr=True)) == {"pictures": 5}
