// The server draws every page. This sends links and forms without reloading, strictly in order, so
// that keys typed ahead act on the page that they were meant for.
const $ = (selector) => document.querySelector(selector);
const queue = [];
let unsaved = null; // the form that has typing in it which the server has not seen

async function enqueue(action) {
  if (queue.push(action) > 1) return;
  document.body.ariaBusy = true;
  try {
    for (; queue.length; queue.shift()) await queue[0]();
  } catch (error) {
    queue.length = 0;
    const gone = "The desk has stopped. Run labkit mark again: earlier marks are safe.";
    $("#problem").textContent = `Not done: ${error instanceof TypeError ? gone : error.message}`;
    $("#state").textContent = "Not done";
  }
  document.body.ariaBusy = false;
}

async function load(url, options) {
  const reply = await fetch(url, options);
  const text = await reply.text();
  if (reply.status === 409) queue.length = 0; // changed elsewhere: show that before going on
  else if (!reply.ok) throw new Error(reply.status === 400 ? text : reply.statusText);
  if (reply.status === 409 || !text) return load(location.href);
  const page = new DOMParser().parseFromString(text, "text/html");
  const focused = document.activeElement.id;
  const same = (doc) => doc.querySelector("#reading")?.dataset.shows;
  if (reply.url === location.href && same(page) && same(page) === same(document)) {
    const scrolled = $("aside").scrollTop;
    for (const part of ["header", "aside"]) $(part).replaceWith(page.querySelector(part));
    $("aside").scrollTop = scrolled;
    document.getElementById(focused)?.focus({ preventScroll: true });
  } else {
    if (reply.url !== location.href) history.pushState(null, "", reply.url);
    document.body.replaceChildren(...page.body.children);
    scrollTo(0, 0);
  }
  document.title = page.title;
  unsaved = null;
}

function send(form, button) {
  $("#state").textContent = "Working…";
  return load(form.getAttribute("action"), { method: "POST", body: new FormData(form, button) });
}

// Do what a click on an element means. It is found afresh, since each reply redraws it.
async function activate(selector) {
  let element = $(selector);
  if (element?.matches("textarea, [type=text]")) return element.focus(), element.select();
  if (element?.matches("summary")) return element.click();
  if (unsaved && element && element.form !== unsaved) await send(unsaved);
  if (!(element = $(selector))) return;
  if (element.matches("a")) return load(element.href);
  if (element.matches("[type=checkbox]")) {
    element.checked = !element.checked;
    $("#points").value = "";
  } else if (element.matches(".reuse")) {
    const lines = $("#comment").value.split("\n");
    if (unsaved && !lines.at(-1).endsWith(".") && element.value.includes(lines.at(-1))) lines.pop();
    const others = lines.filter((line) => line && line !== element.value);
    $("#comment").value = (lines.includes(element.value) ? others : [...others, element.value]).join("\n");
  }
  return send(element.form, element.type === "submit" ? element : undefined);
}

function typed(field) {
  if (field.form.id !== "mark") return;
  unsaved = field.form;
  $("#state").textContent = "Not saved yet: press Enter";
  const start = $("#comment").value.split("\n").at(-1).toLowerCase();
  for (const button of document.querySelectorAll(".reuse"))
    button.hidden = !button.value.toLowerCase().includes(start);
}

async function press(key) {
  const field = document.activeElement;
  if (!field.matches("textarea, [type=text]")) return activate(`[data-key="${CSS.escape(key)}"]`);
  if (key === "Enter" || key === "Escape") {
    if (key === "Enter" || unsaved) await send(field.form);
    return document.activeElement.blur();
  }
  if (key.length > 1) return;
  field.setRangeText(key, field.selectionStart, field.selectionEnd, "end");
  typed(field);
}

addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const ends = key === "Escape" || (key === "Enter" && !event.shiftKey);
  const typing = target.matches("textarea, [type=text]");
  const isOurs = typing ? ends : $(`[data-key="${CSS.escape(key)}"]`);
  if (!isOurs && !(queue.length && (ends || key.length === 1))) return;
  event.preventDefault();
  if (!event.repeat) enqueue(() => press(key));
});
addEventListener("click", (event) => {
  const element = event.target.closest("a, button, [type=checkbox]");
  if (!element || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  const selector = element.id ? `#${element.id}` : `a[href="${element.getAttribute("href")}"]`;
  setTimeout(() => enqueue(() => activate(selector))); // once the browser has restored a tick box
});
addEventListener("input", (event) => event.target.type !== "checkbox" && typed(event.target));
addEventListener("popstate", () => enqueue(async () => (unsaved && (await send(unsaved)), load(location.href))));
addEventListener("pagehide", () => unsaved && navigator.sendBeacon(unsaved.getAttribute("action"), new FormData(unsaved)));
