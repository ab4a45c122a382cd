// The search page. search.py writes SECTIONS; labkit.js supplies fold, searched and highlight.
const query = new URLSearchParams(location.search).get("q") ?? "";
const count = (word, text) => fold(text).match(word)?.length ?? 0;
const hasAll = (text) => searched.every((word) => count(word, text));
// The share of a name that the query covers: "FID" is all of "FID", and half of "FID∞".
const covered = (name) =>
  hasAll(name) ? Math.min(1, searched.length / name.split(/[\s_]+|(?=∞)/).length) : 0;

const equation = query.trim().match(/^eq(?:uation|n)?\.?\s*\(?([a-z]?\d+)\)?$/i)?.[1].toUpperCase();
const path = query.trim().replace(/\(\)$/, "");

// First the equation or the API name that was asked for, then the section to which the glossary
// points, then matching headings, then mere mentions.
function score({ title, text, code, teaches, weight, equations, paths }) {
  if (equations?.includes(equation) || paths?.includes(path)) return 100;
  if (!hasAll([title, text, code, ...teaches].join(" "))) return 0;
  const mentions = Math.min(...searched.map((word) => count(word, text)));
  const taught = Math.max(0, ...teaches.map(covered));
  const plain = title.replace(/^(\d+\. )?(The )?/, "");
  const named = hasAll(title) * (title.includes("TODO") ? 0.5 : 1); // a TODO only practises it
  return weight * (20 * taught + 5 * named + 2 * covered(plain) + Math.log(2 + mentions));
}

function snippet(text) {
  const first = searched.map((word) => fold(text).search(word)).find((at) => at >= 0) ?? 0;
  const start = Math.max(0, first - 70);
  let words = text.slice(start, start + 240);
  if (start > 0) words = words.replace(/^\S*/, "…");
  return start + 240 < text.length ? words.replace(/\S*$/, "…") : words;
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

if (query.trim()) {
  const hits = (searched.length ? SECTIONS : [])
    .map((section) => ({ ...section, score: score(section) }))
    .filter((hit) => hit.score)
    .sort((a, b) => b.score - a.score);
  const items = hits.map(({ page, anchor, chapter, title, text, equations }) => {
    if (equations?.includes(equation)) [anchor, title] = [`equation-${equation}`, `Equation ${equation}: ${title}`];
    const link = element("a", { href: `${page}?${new URLSearchParams({ q: query })}#${anchor}` }, title);
    return element("li", {}, link, element("small", {}, chapter), snippet(text));
  });
  const found = `${hits.length || "No"} section${hits.length === 1 ? "" : "s"} found for “${query}”.`;
  const list = element("ol", {}, ...items);
  document.getElementById("search-results").append(element("p", { role: "status" }, found), list);
  document.querySelector(".bd-search-container input").value = query;
  highlight(list);
}
