// What every page needs beyond the theme: scroll cues, the drawer, printing and search highlights.

// Mark each box whose content is wider than it is, whenever that may have changed.
const boxes = document.querySelectorAll("pre, div.math, .text_html, .labkit-figure, .pst-scrollable-table-container");
function markScrolling() {
  const wide = [...boxes].map(
    (box) => box.scrollWidth > box.clientWidth + 1 && getComputedStyle(box).overflowX === "auto",
  );
  boxes.forEach((box, i) => {
    box.classList.toggle("labkit-scrolls", wide[i]);
    if (wide[i]) box.tabIndex = 0; // so that the keyboard can scroll it
  });
}
new ResizeObserver(() => requestAnimationFrame(markScrolling)).observe(document.body);
addEventListener("load", async () => {
  await window.MathJax?.startup?.promise;
  markScrolling();
});

// The "On this page" drawer would go on covering the section that the reader chose.
const drawer = document.getElementById("pst-secondary-sidebar-modal");
drawer?.addEventListener("click", (event) => event.target.closest("a") && drawer.close());

// The theme leaves the arrows that open a group of pages without a name.
for (const arrow of document.querySelectorAll(".bd-links li > details > summary")) {
  arrow.ariaLabel = `Pages under ${arrow.closest("li").querySelector("a").textContent.trim()}`;
}

// Paper is white, whatever the screen's theme.
addEventListener("beforeprint", () => {
  const settings = document.documentElement.dataset;
  const theme = settings.theme;
  settings.theme = "light";
  addEventListener("afterprint", () => (settings.theme = theme), { once: true });
});

// Search ignores case, accents, and -ize against -ise. No character moves, so positions stay true.
const fold = (text) =>
  text.replace(/[^\0-~]/g, (c) => c.normalize("NFD")[0]).toLowerCase().replace(/(?<=\w\wi)z(?=[aei])/g, "s");

// A pattern for each word of the query. It matches at the start of a word, plural or not.
const searched = (
  fold(new URLSearchParams(location.search).get("q") ?? "").match(/[\p{L}\d_]+(-[\p{L}\d_]+)*/gu) ?? []
).map((word) => {
  if (/^\d+$/.test(word)) return new RegExp(`(?<![\\p{L}\\d])${word}(?!\\d)`, "gu"); // 7 is not 17
  const stem = word.replace(/(?<=...)s$/, "").replaceAll("-", "[- ]?");
  const ending = stem.length > 3 ? "\\p{L}*" : "s?(?!\\p{L})"; // "FID" is not "fidelity"
  const start = stem.replace(/^\p{L}(?=\p{L})/u, "$&-?"); // "unet" finds "U-Net"
  return new RegExp(`(?<!\\p{L})${start}${ending}`, "gu");
});

// Highlight the query's words without changing the page, which MathJax may still be reading.
function highlight(root) {
  const ranges = [];
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
  for (let node; (node = walker.nextNode()); ) {
    if (node.parentElement.closest("script, style, .math")) continue;
    for (const hit of searched.flatMap((word) => [...fold(node.data).matchAll(word)])) {
      const range = new Range();
      range.setStart(node, hit.index);
      range.setEnd(node, hit.index + hit[0].length);
      ranges.push(range);
    }
  }
  CSS.highlights?.set("labkit", new Highlight(...ranges));
}
if (searched.length && document.querySelector("article")) highlight(document.querySelector("article"));
