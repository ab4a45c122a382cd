// Flips the flashcards, and prints them alone. component.html supplies `root`.
for (const card of root.querySelectorAll(".labkit-flashcard")) {
  card.addEventListener("click", () => {
    card.setAttribute("aria-expanded", card.getAttribute("aria-expanded") === "false");
  });
}

// While a copy of the cards sits directly in <body>, deck.css prints nothing else.
const printout = root.querySelector(".labkit-cards").cloneNode(true);
printout.classList.add("labkit-printout");

root.querySelector(".labkit-print").addEventListener("click", () => {
  document.body.append(printout);
  window.print();
  // print() may return before the pages are laid out, so wait until the reader is back.
  for (const type of ["pointerdown", "keydown", "wheel"]) {
    window.addEventListener(type, () => printout.remove(), { once: true, capture: true });
  }
});
