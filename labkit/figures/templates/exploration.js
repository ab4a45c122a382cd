// Shows the recorded frame for the sliders' positions. component.html supplies `root` and `data`.
const sliders = [...root.querySelectorAll("input")];

function update() {
  const [source, readout] = data.frames[sliders.map((slider) => slider.value).join()];
  root.querySelector("img").src = source;
  root.querySelector(".labkit-readout").textContent = readout;
  sliders.forEach((slider, i) => {
    const text = data.texts[i][slider.value];
    slider.setAttribute("aria-valuetext", text);
    slider.previousElementSibling.textContent = text;
  });
}

root.addEventListener("input", update);
update();
