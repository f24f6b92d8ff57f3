// The page can be read without this script, which adds the controls.
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
document.body.classList.add("scripted");

for (const button of all(".copy")) {
  const label = button.textContent;
  button.addEventListener("click", async () => {
    const sql = button.nextElementSibling;
    // The selection shows what was copied, and can be copied by hand where the browser refuses.
    getSelection().selectAllChildren(sql);
    await navigator.clipboard.writeText(sql.textContent + "\n");
    button.textContent = button.dataset.done;
    setTimeout(() => (button.textContent = label), 1500);
  });
}

for (const select of all(".charts select")) {
  const groups = all(".group", select.closest(".charts"));
  select.addEventListener("change", () => groups.forEach((group, place) => (group.hidden = place !== select.selectedIndex)));
}

for (const plot of all("[role=slider]")) {
  const times = plot.closest(".group").dataset.times.split("|");
  const values = plot.dataset.values.split("|");
  const show = (wanted) => {
    const place = Math.max(0, Math.min(values.length - 1, wanted));
    const text = `${times[place]}: ${values[place] || 0}`;
    plot.setAttribute("aria-valuenow", place);
    plot.setAttribute("aria-valuetext", text);
    plot.querySelector(".cursor").setAttribute("d", `M${place} 0V100h1V0z`);
    plot.parentElement.querySelector("output").textContent = text;
  };
  const point = (event) => {
    const box = plot.getBoundingClientRect();
    show(Math.floor(((event.clientX - box.left) / box.width) * values.length));
  };
  plot.addEventListener("pointerdown", point);
  plot.addEventListener("pointermove", point);
  plot.addEventListener("keydown", (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1, Home: -values.length, End: values.length }[event.key];
    if (step) {
      event.preventDefault();
      show(Number(plot.getAttribute("aria-valuenow")) + step);
    }
  });
}

const statements = document.querySelector("#statements");
if (statements) {
  const [list, more, none, search] = ["#list", "#more", "#none", "input"].map((name) => statements.querySelector(name));
  const rows = all("#list > details");
  const headings = all(".heading button");
  let column = 0;
  const update = (showsAll) => {
    const words = search.value.toLowerCase().split(/\s+/);
    const filters = all("select", statements).filter((select) => select.value);
    const value = (row) => Number(row.querySelector(".figures").children[column].dataset.value);
    const sorted = [...rows].sort((a, b) => value(b) - value(a));
    const matches = sorted.filter(
      (row) =>
        filters.every((select) => row.dataset[select.name] === select.value) &&
        words.every((word) => row.textContent.toLowerCase().includes(word)),
    );
    // Past this many, statements that are not on the page could rank higher.
    const shown = showsAll ? matches : matches.slice(0, Number(statements.dataset.ranked));
    rows.forEach((row) => (row.hidden = !shown.includes(row)));
    list.append(...sorted);
    more.hidden = shown.length === matches.length;
    none.hidden = matches.length > 0;
    headings.forEach((heading, place) => heading.setAttribute("aria-pressed", place === column));
  };
  headings.forEach((heading, place) =>
    heading.addEventListener("click", () => {
      column = place;
      update(false);
    }),
  );
  statements.querySelector(".controls").addEventListener("input", () => update(false));
  more.addEventListener("click", () => update(true));
  update(false);
}

addEventListener("beforeprint", () => all("article details").forEach((part) => (part.open = true)));
