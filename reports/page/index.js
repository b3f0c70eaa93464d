"use strict";
// Every step is in the page already. This only chooses which one shows.
for (const article of document.querySelectorAll("article")) {
  const picture = article.querySelector(".picture");
  if (!picture) continue;
  const last = Number(article.dataset.steps);
  let current = last;

  const show = (step) => {
    current = Math.min(last, Math.max(1, step));
    article.classList.toggle("at-breach", current === last);
    for (const it of article.querySelectorAll("[data-only]")) {
      it.hidden = Number(it.dataset.only) !== current;
    }
    for (const it of article.querySelectorAll("[data-step]")) {
      it.classList.toggle("current", Number(it.dataset.step) === current);
      it.classList.toggle("later", Number(it.dataset.step) > current);
    }
    for (const lane of picture.querySelectorAll(".scroll")) {
      const tick = lane.querySelector(".tick.current");
      lane.scrollLeft = tick.offsetLeft + tick.offsetWidth - lane.clientWidth;
    }
    const words = article.querySelector(`[data-go="${current}"]`).textContent;
    picture.querySelector("output").textContent = `After step ${current} of ${last}: ${words}`;
  };

  article.addEventListener("click", ({ target }) => {
    const { move, go, step } = target.closest("[data-move], [data-go], [data-step]")?.dataset ?? {};
    if (move || go || step) show(move ? current + Number(move) : Number(go ?? step));
  });
  article.addEventListener("keydown", (event) => {
    const step = { ArrowLeft: current - 1, ArrowRight: current + 1, Home: 1, End: last }[event.key];
    const isOurs = event.target.closest(".picture, .steps") && !event.altKey && !event.metaKey;
    if (step === undefined || !isOurs) return;
    event.preventDefault();
    show(step);
  });
  show(last);
}
