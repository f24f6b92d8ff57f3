// The page can be read without this script, which adds the controls.
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
document.body.classList.add("scripted");

async function copy(button) {
  const sql = button.nextElementSibling;
  all(".not-copied").forEach((message) => message.remove());
  // The selection shows what was copied, and can be copied by hand where the browser refuses.
  getSelection().selectAllChildren(sql);
  try {
    await navigator.clipboard.writeText(sql.textContent + "\n");
  } catch {
    const message = Object.assign(document.createElement("p"), { className: "lost not-copied", role: "alert" });
    message.textContent = document.body.dataset.notCopied;
    return button.parentElement.before(message);
  }
  button.dataset.label ??= button.textContent;
  button.textContent = document.body.dataset.copied;
  setTimeout(() => (button.textContent = button.dataset.label), 1500);
}

// A browser may put the controls' values back when the reader returns to the page, and sends no event for that.
function follow(controls, update) {
  ["input", "change"].forEach((kind) => controls.addEventListener(kind, update));
  addEventListener("pageshow", () => setTimeout(update));
  update();
}

function addChartChoice(select) {
  const groups = all(".group", select.closest(".charts"));
  follow(select, () => groups.forEach((group, place) => (group.hidden = place !== select.selectedIndex)));
}

function addCursor(group) {
  const times = group.dataset.times.split("|");
  const plots = all("[role=slider]", group);
  const show = (wanted) => {
    const place = Math.max(0, Math.min(times.length - 1, wanted));
    for (const plot of plots) {
      const text = `${times[place]}: ${plot.dataset.values.split("|")[place] || 0}`;
      plot.setAttribute("aria-valuenow", place);
      plot.setAttribute("aria-valuetext", text);
      plot.querySelector(".cursor").setAttribute("d", `M${place} 0V100h1V0z`);
      plot.closest("figure").querySelector("output").textContent = text;
    }
  };
  for (const plot of plots) {
    const point = (event) => {
      const box = plot.getBoundingClientRect();
      show(Math.floor(((event.clientX - box.left) / box.width) * times.length));
    };
    plot.addEventListener("pointerdown", point);
    plot.addEventListener("pointermove", point);
    plot.addEventListener("keydown", (event) => {
      const step = { ArrowLeft: -1, ArrowRight: 1, Home: -times.length, End: times.length }[event.key];
      if (step) {
        event.preventDefault();
        show(Number(plot.getAttribute("aria-valuenow")) + step);
      }
    });
  }
}

// Only what came from the log is searched, and none of the page's own labels.
function searchedText(row) {
  const { server, database, names } = row.dataset;
  return [server, database, names, ...all("pre, .tag", row).map((part) => part.textContent)].join(" ").toLowerCase();
}

// A row lists its users as `user@` and its hosts as `@host`.
function hasWord(text, word) {
  const [, user, host] = word.match(/^([^@]+@)([^@]+)$/) ?? [];
  return text.includes(word) || (user !== undefined && text.includes(user) && text.includes(`@${host}`));
}

function addRanking(section) {
  const [list, more, found, search] = ["#list", "#more", "#found span", "input"].map((name) => section.querySelector(name));
  const rows = all("#list > details").map((element) => ({
    element,
    text: searchedText(element),
    values: all(".figures > *", element).map((figure) => Number(figure.dataset.value)),
  }));
  const headings = all(".heading button");
  const update = (showsAll) => {
    const words = search.value.toLowerCase().split(/\s+/);
    const filters = all("select", section).filter((select) => select.value);
    const matches = rows.filter(
      ({ element, text }) =>
        filters.every((select) => element.dataset[select.name] === select.value) && words.every((word) => hasWord(text, word)),
    );
    const shown = new Set(showsAll ? matches : matches.slice(0, Number(section.dataset.ranked)));
    rows.forEach((row) => (row.element.hidden = !shown.has(row)));
    more.hidden = shown.size === matches.length;
    found.textContent = found.dataset.text.replace("#", matches.length.toLocaleString("en"));
  };
  headings.forEach((heading, column) =>
    heading.addEventListener("click", () => {
      rows.sort((a, b) => b.values[column] - a.values[column]);
      list.append(...rows.map((row) => row.element));
      headings.forEach((other) => other.setAttribute("aria-pressed", other === heading));
      update(false);
    }),
  );
  more.addEventListener("click", () => update(true));
  follow(section.querySelector(".controls"), () => update(false));
}

all(".copy").forEach((button) => button.addEventListener("click", () => copy(button)));
all(".charts select").forEach(addChartChoice);
all(".charts .group").forEach(addCursor);
all("#statements").forEach(addRanking);
addEventListener("beforeprint", () => all("article details").forEach((part) => (part.open = true)));
