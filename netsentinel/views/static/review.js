// Keys press the buttons and links that name them in data-key. Everything also works without this file.
"use strict";

const rows = [...document.querySelectorAll(".rows .row")];
const current = () => document.querySelector(".row.current");

function select(index) {
  const row = rows[Math.max(0, Math.min(index, rows.length - 1))];
  current()?.classList.remove("current");
  row.classList.add("current");
  return row.querySelector(".sentence");
}

function control(key) {
  const named = [...document.querySelectorAll("[data-key]")].filter((each) => each.dataset.key === key);
  return named.find((each) => [null, current()].includes(each.closest(".row")));
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (event.target.matches("input, select")) {
    if (event.key === "Escape" || (event.key === "Enter" && "note" in event.target.dataset)) event.target.blur();
    return;
  }
  if (document.querySelector(":popover-open")) return;
  const step = { j: 1, k: -1 }[event.key];
  const target = control(event.key);
  if (step && rows.length) {
    select(current() ? rows.indexOf(current()) + step : 0).focus();
  } else if (target && !event.repeat) { // a key that is held down must not label a whole list
    event.preventDefault();
    target.matches("input") ? target.focus() : target.click();
  }
});

document.addEventListener("focusin", (event) => {
  const index = rows.indexOf(event.target.closest(".row"));
  if (index >= 0) select(index);
});

// After a verdict, stay on the same incident or, if it has left, go on to the next. The rows may have moved meanwhile.
const ids = rows.map((row) => row.dataset.id);
document.addEventListener("submit", (event) => {
  if (event.target.method === "post" && current()) sessionStorage.onward = ids.slice(rows.indexOf(current()));
});
if (sessionStorage.onward && rows.length) {
  const id = sessionStorage.onward.split(",").find((each) => ids.includes(each));
  select(id ? ids.indexOf(id) : rows.length - 1).focus();
}
sessionStorage.removeItem("onward");

document.querySelector("[data-close]")?.addEventListener("click", () => document.querySelector(".moved").remove());

for (const choice of document.querySelectorAll(".narrowing select")) {
  choice.addEventListener("change", () => choice.form.requestSubmit());
}

for (const button of document.querySelectorAll("[data-copy]")) {
  button.hidden = !navigator.clipboard; // only loopback and HTTPS have one
  button.addEventListener("click", async () => {
    await navigator.clipboard.writeText(button.previousElementSibling.textContent);
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy"), 1500);
  });
}
