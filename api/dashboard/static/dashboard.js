// Conveniences only: every page works without this script.
"use strict";

const all = (selector, within = document) => [...within.querySelectorAll(selector)];

// A reload must not send again a form that took effect. One that was refused is sent again, and keeps its text.
if (document.querySelector("[data-posted]")) history.replaceState(null, "", location.href);

// Some forms come back to the list that they are in, at the place where the person was.
const place = JSON.parse(sessionStorage.getItem("place"));
sessionStorage.removeItem("place");
if (place?.path === location.pathname) addEventListener("load", () => scrollTo(0, place.top));

for (const time of all("time")) {
  time.title = new Date(time.dateTime).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "long" });
}

async function copy(button) {
  const text = button.previousElementSibling;
  getSelection().selectAllChildren(text);
  try {
    await navigator.clipboard.writeText(text.textContent);
    button.textContent = "Copied";
  } catch {
    button.textContent = "Press Ctrl+C"; // a page has no clipboard over plain HTTP, except on loopback
  }
}

document.addEventListener("click", ({ target }) => {
  if (target.matches("[data-copy]")) copy(target);
  if (target.matches("[data-back]")) history.back();
  for (const menu of all(".menu[open]")) menu.open = menu.contains(target);
});

document.addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
  else if ("keepPlace" in event.target.dataset) {
    sessionStorage.setItem("place", JSON.stringify({ path: location.pathname, top: scrollY }));
  }
});

// Review's tick boxes.

const tickAll = document.querySelector("[data-tick-all]");
if (tickAll) {
  const boxes = all("[name=ticked]");
  const show = () => {
    const count = boxes.filter((box) => box.checked).length;
    tickAll.checked = count === boxes.length;
    tickAll.indeterminate = count > 0 && count < boxes.length;
    document.querySelector("[data-tick-count]").textContent = count ? `${count} selected` : "Select all";
    for (const button of all("[data-needs-ticks]")) button.disabled = !count;
  };
  tickAll.form.addEventListener("change", ({ target }) => {
    if (target === tickAll) for (const box of boxes) box.checked = tickAll.checked;
    show();
  });
  addEventListener("pageshow", show);
}

// The editor.

const editor = document.querySelector("[data-editor]");
if (editor) {
  const text = editor.querySelector("textarea");
  let saving = false;
  editor.addEventListener("submit", () => (saving = true));
  editor.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) editor.requestSubmit();
  });
  addEventListener("beforeunload", (event) => {
    if (!saving && ("unsaved" in editor.dataset || text.value !== text.defaultValue.replaceAll("\r\n", "\n"))) {
      event.preventDefault();
    }
  });
}

// Shortcuts. `data-key` answers anywhere on the page, and `data-row-key` in the row that has the focus.

function step(by) {
  const rows = all("[data-row]");
  const next = rows[Math.max(rows.indexOf(document.activeElement.closest("[data-row]")) + by, 0)];
  if (!next) return;
  const link = next.matches("[tabindex]") ? null : next.querySelector("a");
  if (!link) next.tabIndex = -1;
  (link ?? next).focus();
}

let going = false;
document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (key === "Escape") for (const menu of all(".menu[open]")) menu.open = false;
  if (event.ctrlKey || event.metaKey || event.altKey || event.shiftKey && key.length > 1) return;
  if (target.matches("textarea, select, input:not([type=checkbox])")) return;
  const keys = going ? `g ${key}` : key;
  going = keys === "g";
  if (keys === "j" || keys === "k") return step(keys === "j" ? 1 : -1);
  const row = target.closest("[data-row]");
  const control =
    (row && all("[data-row-key]", row).find((one) => one.dataset.rowKey === keys)) ??
    all("[data-key]").find((one) => one.dataset.key === keys) ??
    (keys === "/" ? document.querySelector("[data-key='g f']") : null);
  if (!control || event.repeat) return;
  event.preventDefault();
  if (control.matches("[type=search]")) control.focus();
  else control.click();
});
