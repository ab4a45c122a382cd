// MathJax's settings. It loads after this script.
window.MathJax = {
  tex: { inlineMath: [["$", "$"]], packages: { "[-]": ["noerrors", "noundefined"] } },
  options: { enableMenu: false },
  svg: { exFactor: 0.52 }, // it cannot measure the text of a slide that is not showing
};

Reveal.initialize({
  width: 1280,
  height: 720,
  margin: 0.02,
  maxScale: 4,
  center: false,
  controls: false,
  hash: true,
  slideNumber: "c/t",
  transition: "none",
  defaultTiming: 60, // turns on the speaker's pacing clock; each slide's notes give its own time
  scrollActivationWidth: null,
  plugins: [RevealNotes],
});

// reveal.js ignores the keys while a slider has the focus, so take the focus away first. Only a
// slider that was reached with Tab keeps its arrow keys: some clickers send those too.
let tabbed = false;
addEventListener("pointerdown", () => (tabbed = false), { capture: true });
addEventListener(
  "keydown",
  (event) => {
    if (event.key === "Tab") tabbed = true;
    const kept = tabbed && /^(Tab|Shift|Arrow|Home|End)/.test(event.key);
    if (event.target.matches("input[type=range]") && !kept) {
      event.target.blur();
      event.preventDefault();
    }
  },
  { capture: true },
);
