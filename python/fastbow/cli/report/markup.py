"""The style sheet, and the small elements that hold the user's text."""

from typing import Any

from fastbow.display import escaped

STYLE = """
:root { color-scheme: light; --right: #1763b0; --wrong: #b84a00; --faint: #565d66 }
* { box-sizing: border-box }
body { max-width: 78rem; margin: 0 auto; padding: 1rem 1rem 3rem; color: #1b1f24; background: #fff;
  font: 15px/1.5 system-ui, sans-serif; overflow-wrap: anywhere; print-color-adjust: exact }
h1 { font-size: 1.6rem; margin: .5rem 0 }
h2 { font-size: 1.25rem; margin: 2.2rem 0 .6rem; border-bottom: 1px solid #d5d9de }
h3 { font-size: 1rem; font-weight: normal; margin: 0 }
p { margin: .5rem 0; max-width: 58rem }
a, summary { color: var(--right); cursor: pointer }
nav { display: flex; flex-wrap: wrap; gap: .2rem 1.2rem }
details { margin: .6rem 0 }
.note, small, dt { color: var(--faint) }
dl { display: flex; flex-wrap: wrap; gap: .6rem 2.2rem; margin: .8rem 0 }
dd { margin: 0; font-size: 1.5rem; font-weight: 600 }
.scroll { overflow-x: auto; margin: .8rem 0 }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .2rem .6rem; border-bottom: 1px solid #e6e9ec; vertical-align: top }
th, td[style$=right] { white-space: nowrap }
td[style$=left] { min-width: 6.5rem; max-width: 28rem; overflow: hidden }
svg { display: block; font: 11px system-ui, sans-serif }
svg text { unicode-bidi: isolate }
.frame { fill: none; stroke: #aab1b9 }
.rule { fill: none; stroke: #e6e9ec }
.right { fill: var(--right) }
.wrong { fill: var(--wrong) }
.counts { text-anchor: middle; pointer-events: none }
.curve { fill: none; stroke: var(--right); stroke-width: 1.5; stroke-linejoin: round }
.chance { stroke: var(--faint); stroke-dasharray: 3 3 }
.charts { display: grid; grid-template-columns: repeat(auto-fill, minmax(9.5rem, 1fr)); gap: 1rem }
.charts.few { grid-template-columns: repeat(auto-fill, minmax(15rem, 1fr)) }
.charts svg { font-size: 7px; width: 100% }
figure { margin: 0; display: flex; flex-direction: column; justify-content: end; overflow: hidden }
figcaption { font-size: .85rem; line-height: 1.25 }
figcaption small { display: block; font-size: inherit }
.terms { margin: 0; padding: .4rem 0; border-bottom: 1px solid #e6e9ec; max-width: none }
.terms b { display: block }
.term { background: #eef0f3; border-radius: 3px; padding: 0 .3em; white-space: pre-wrap;
  display: inline-block; margin: 1px 0; max-width: 100% }
article { border: 1px solid #d5d9de; border-radius: 6px; padding: .7rem .9rem; margin: .9rem 0;
  max-width: 60rem; overflow: hidden }
article .note { font-size: .87rem; margin: .25rem 0 }
blockquote { margin: .6rem 0; line-height: 1.85 }
mark { color: inherit; background: rgb(var(--hue) / var(--depth, .2)) }
.for { --hue: 245 130 30; border-bottom: 2px solid var(--wrong) }
.against { --hue: 60 150 240; border-bottom: 2px dotted var(--right); font-style: italic }
.s1 { --depth: .1 }
.s2 { --depth: .3 }
.s3 { --depth: .55; font-weight: 600 }
@media (max-width: 30rem) { th, td { padding: .2rem .25rem; font-size: .75rem } }
@media print { .scroll svg { max-width: 100%; height: auto } figure { break-inside: avoid } }
"""


def isolated(value: Any, longest: int = 80) -> str:
    """Escaped, and unable to reorder its neighbours if it reads from right to left."""
    return f"<bdi>{escaped(value, longest)}</bdi>"


def chip(term: Any) -> str:
    """A box shows where a term starts and ends, which a character n-gram needs."""
    return f'<bdi class="term">{escaped(term, 40)}</bdi>'


def note(markup: str) -> str:
    return f'<p class="note">{markup}</p>'
