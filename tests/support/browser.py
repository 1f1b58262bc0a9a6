"""What the tests of pages share."""

import httpx

NARROW = 360
SECRET = "the-servers-own-secret"
HOSTILE = (
    '"></pre></details></title><script>window.ran = 1</script><img src=x onerror="window.ran = 1"> '
    f"[click](javascript:alert(1)) ![x](/x.png) {SECRET}\n\nevent: end\ndata: x\n\n"
)
_CLIENT = httpx.Client(trust_env=False, timeout=60, headers={"Connection": "close"})
get, post = _CLIENT.get, _CLIENT.post


def port_of(server):
    return httpx.URL(server.url).port


def assert_readable(page):
    """On a phone and in the dark, with nothing of others' making run, loaded or leaked."""
    assert page.evaluate("document.documentElement.scrollWidth") == NARROW
    assert (page.locator("img, main script").count(), page.evaluate("window.ran")) == (0, None)
    assert SECRET not in page.content()
    backgrounds = []
    for scheme in ("dark", "light"):
        page.emulate_media(color_scheme=scheme)
        backgrounds.append(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert backgrounds == ["rgb(14, 17, 22)", "rgb(246, 247, 249)"]
