"""The app's entry point. `ulam app` serves it."""

import warnings

import streamlit as st
from kit.pages import PAGES

import ulam

# Every page shows the verdict itself.
warnings.simplefilter("ignore", ulam.ReliabilityWarning)

st.set_page_config(page_icon="🎲", layout="wide")
st.html("""<style>
    .stMainBlockContainer { padding: 4.5rem 2.5rem 3rem; }
    .stVegaLiteChart, .stVegaLiteChart .chart-wrapper { max-width: 100%; }
    .stVegaLiteChart .marks { max-width: 100%; height: auto !important; }
    .st-key-unseen { visibility: hidden; height: 0; min-height: 0; overflow: hidden; }
    /* A table's own export would save rounded text, without our guard against spreadsheet formulas. */
    button[aria-label="Download as CSV"] { display: none; }
</style>""")
sections = {
    section: [st.Page(f"views/{name}.py", title=title) for name, title in pages.items()]
    for section, pages in PAGES.items()
}
st.navigation(sections, position="top").run()
