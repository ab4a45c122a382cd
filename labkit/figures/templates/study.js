// Runs the forced-choice study. component.html supplies `root` and `data`.
// data.pairs holds [real, generated] pictures, and data.outcomes[score] holds [verdict, low, high].
const part = (name) => root.querySelector(`.labkit-${name}`);
const choices = [...part("pair").querySelectorAll("button")];
const trials = data.outcomes.length - 1;
const unseen = [...data.pairs];
const below = (n) => Math.floor(Math.random() * n);
let rated, right, realSide;

function showPair() {
  const [real, generated] = unseen.splice(below(unseen.length), 1)[0];
  realSide = below(2); // a fresh toss each time, which makes a guesser's score binomial
  choices.forEach((choice, side) => {
    choice.firstElementChild.src = side === realSide ? real : generated;
  });
  part("prompt").textContent = `Pair ${rated + 1} of ${trials}. Pick the real one.`;
}

function showResult() {
  const [verdict, low, high] = data.outcomes[right];
  part("verdict").textContent = verdict;
  part("scale").firstElementChild.style.inset = `0 ${100 - 100 * high}% auto ${100 * low}%`;
  part("again").hidden = unseen.length < trials;
  part("spent").hidden = !part("again").hidden;
  part("prompt").hidden = part("pair").hidden = true;
  part("result").hidden = false;
  part("verdict").focus();
}

function startRound() {
  rated = right = 0;
  part("prompt").hidden = part("pair").hidden = false;
  part("result").hidden = true;
  showPair();
}

choices.forEach((choice, side) => {
  choice.addEventListener("click", () => {
    rated += 1;
    if (side === realSide) right += 1;
    if (rated < trials) showPair();
    else showResult();
  });
  // A key held down would rate pairs that nobody has looked at.
  choice.addEventListener("keydown", (event) => {
    if (event.repeat && event.key === "Enter") event.preventDefault();
  });
});

// Ignore the second half of a double click. It lands on whatever the first half brought up, so it
// would rate an unseen pair, skip the verdict, or take the focus away from it.
function ignoreRepeat(event) {
  if (event.detail < 2) return;
  event.preventDefault();
  event.stopPropagation();
}
for (const type of ["mousedown", "click"]) root.addEventListener(type, ignoreRepeat, { capture: true });

part("again").addEventListener("click", () => {
  startRound();
  choices[0].focus();
});
startRound();
