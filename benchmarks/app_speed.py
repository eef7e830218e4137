"""The time from a click to a drawn chart, for each example of the app, in Chromium. Arguments choose the pages."""

import sys
import tempfile

from app_server import Visitor, browsing, serving
from ulam.cli.app import folder

sys.path.insert(0, str(folder()))

from kit.pages import PAGES

# Timed inside the browser, from the click until a new chart has been painted.
CLICK_TO_CHART = """async () => {
    const marks = () => document.querySelector('.stTabs .stVegaLiteChart .marks');
    const picture = () => marks()?.toDataURL?.() ?? marks()?.innerHTML;
    const before = picture(), start = performance.now();
    document.querySelector('[data-testid="stBaseButton-primary"]').click();
    while (!(marks()?.toDataURL || marks()?.querySelector('path')) || picture() === before) {
        if (performance.now() - start > 20000) return NaN;
        await new Promise(go => setTimeout(go, 20));
    }
    await new Promise(requestAnimationFrame);
    return (performance.now() - start) / 1000;
}"""


def main() -> None:
    views = sys.argv[1:] or [name for pages in PAGES.values() for name in pages]
    with tempfile.TemporaryDirectory() as empty, serving(empty) as address, browsing() as browser:
        visitor = Visitor(browser, address)
        page = visitor.page
        for view in views:
            visitor.go(view.replace("integrate", "").replace("million", "fit"))
            # The time that a visitor takes to look at the page.
            page.wait_for_timeout(1000)
            if view == "million":
                visitor.click("Advanced settings")
                visitor.type("Draws in each chain", "250000")
                print(f"a million draws, with their sampling: {page.evaluate(CLICK_TO_CHART):.2f} s")
                for tab in ("Correlations", "Predictions", "Chains"):
                    click = f"[...document.querySelectorAll('[role=tab]')].find(tab => tab.innerText == '{tab}')"
                    script = CLICK_TO_CHART.replace(
                        """document.querySelector('[data-testid="stBaseButton-primary"]')""", click
                    )
                    print(f"  then {tab}: {page.evaluate(script):.2f} s", flush=True)
                continue
            menu = "Lesson" if view == "learn" else "Example"
            page.get_by_role("combobox", name=menu).first.click()
            page.get_by_role("option").first.wait_for()
            examples = page.get_by_role("option").all_inner_texts()
            page.keyboard.press("Escape")
            for example in examples:
                visitor.choose(menu, example)
                print(f"{view:14} {example:46} {page.evaluate(CLICK_TO_CHART):.2f} s", flush=True)
                visitor.settle()


if __name__ == "__main__":
    main()
