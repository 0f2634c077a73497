// Sorts and filters each list. An item is a <tbody>: its row, and perhaps a row of details.
const collator = new Intl.Collator(undefined, { numeric: true, sensitivity: "base" });

for (const list of document.querySelectorAll(".list")) {
  const table = list.querySelector("table");
  const items = [...table.tBodies];
  const headings = [...table.tHead.rows[0].cells];
  const input = list.querySelector("input");

  const texts = new Map();
  const textOf = (item) => {
    if (!texts.has(item)) {
      const copy = item.cloneNode(true);
      // Headings and SQL are alike in every item, so they would match in all.
      copy.querySelectorAll("thead, h3, .more, .actions").forEach((part) => part.remove());
      texts.set(item, copy.textContent.toLowerCase());
    }
    return texts.get(item);
  };
  input.addEventListener("input", () => {
    const words = input.value.toLowerCase().split(/\s+/).filter(Boolean);
    for (const item of items) item.hidden = !words.every((word) => textOf(item).includes(word));
    const shown = items.filter((item) => !item.hidden).length;
    list.querySelector("output").value = words.length ? `${shown} of ${items.length}` : "";
  });

  headings.forEach((heading, position) => {
    heading.querySelector("button").addEventListener("click", () => {
      const isNumber = heading.classList.contains("number");
      const last = heading.getAttribute("aria-sort");
      const isDescending = last ? last === "ascending" : isNumber;
      headings.forEach((other) => other.removeAttribute("aria-sort"));
      heading.setAttribute("aria-sort", isDescending ? "descending" : "ascending");
      const keyed = items.map((item) => {
        const cell = item.rows[0].cells[position];
        return [cell.dataset.key ?? cell.textContent.trim(), item];
      });
      const compare = isNumber ? (one, other) => one - other : collator.compare;
      keyed.sort(([one], [other]) => (isDescending ? compare(other, one) : compare(one, other)));
      for (const [, item] of keyed) table.append(item);
    });
  });
}

function filter(list, text) {
  const input = list.querySelector("input");
  input.value = text;
  input.dispatchEvent(new Event("input"));
}

// A link to an item opens it, and a link with `data-filter` narrows the list that it points to.
function reveal(fragment, words = "") {
  const target = document.getElementById(fragment.slice(1));
  if (!target?.closest(".list")) return;
  filter(target.closest(".list"), words);
  if (target.matches(".item")) target.querySelector("details")?.setAttribute("open", "");
  target.scrollIntoView();
}

// The page holds nothing of any other file, so it can go to this one's sender.
function save(button) {
  const name = button.dataset.saves;
  const page = document.implementation.createHTMLDocument(name);
  const kept = document.querySelectorAll("meta, style");
  page.head.prepend(...[...kept].map((element) => element.cloneNode(true)));
  const parts = [...button.closest("td").children].filter((part) => !part.matches(".actions"));
  page.body.append(page.createElement("h1"), ...parts.map((part) => part.cloneNode(true)));
  page.body.firstChild.textContent = name;
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(["<!DOCTYPE html>", page.documentElement.outerHTML], { type: "text/html" }));
  link.download = `${name.split("/").pop()}.html`;
  link.click();
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  if (link) reveal(link.getAttribute("href"), link.dataset.filter);
  if (event.target.matches("[data-saves]")) save(event.target);
});

for (const table of document.querySelectorAll("table")) {
  const labels = [...table.tHead.rows[0].cells].map((heading) => heading.textContent.trim());
  for (const cell of table.querySelectorAll(":scope > tbody > tr > td:not(:first-child)")) {
    if (cell.textContent.trim() || cell.querySelector(".bar")) cell.dataset.label = labels[cell.cellIndex];
    else cell.classList.add("blank");
  }
}
reveal(location.hash);
