// The page can be read without this script, which adds the controls.
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const FINGER_RADIUS_PX = 12;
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
    const peak = plot.closest("figure").querySelector(".peak");
    const peakPlace = Number(peak.dataset.place);
    const point = (event) => {
      const box = plot.getBoundingClientRect();
      const barWidth = box.width / times.length;
      const offset = event.clientX - box.left;
      // A bar can be two pixels wide, so a finger near the peak means the peak.
      const isNearPeak = event.pointerType === "touch" && Math.abs(offset - (peakPlace + 0.5) * barWidth) <= FINGER_RADIUS_PX;
      show(isNearPeak ? peakPlace : Math.floor(offset / barWidth));
    };
    peak.addEventListener("click", () => show(peakPlace));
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

// SQL quotes a name in one of these ways, and a name that is copied from it may bring its punctuation along.
const bare = (text) => text.toLowerCase().replace(/[`"]/g, "");
const wordsOf = (search) => (search.match(/(?:"[^"]*"|`[^`]*`|\S)+/g) ?? []).map((word) => bare(word).replace(/(?<=.)[;,]$/, ""));

// A table answers to its own name, and to that name with its database or schema.
function tableNames(table, database) {
  const name = table.split(".").pop();
  return table === name ? [name, `${database}.${name}`, `public.${name}`] : [name, table, `${database}.${table}`];
}

// Only what came from the log is searched, and none of the page's own labels.
function searchedFields(row) {
  const [server, database, tables, user, host] = ["server", "database", "tables", "users", "hosts"].map((name) => bare(row.dataset[name]).split("\t"));
  const names = { server, database, user, host, table: tables.filter(Boolean).flatMap((table) => tableNames(table, database)) };
  const parts = [...server, ...database, ...tables, ...user.map((name) => `${name}@`), ...host.map((name) => `@${name}`), row.dataset.id];
  return { names, text: bare([...parts, ...all("pre, .tag", row).map((part) => part.textContent)].join(" ")) };
}

// Gives the test that a row must pass for one word of the search.
function matcher(word) {
  const [, field, name] = word.match(/^(table|user|host|database|server):(.*)$/) ?? [];
  if (field) {
    const pattern = new RegExp(`^${(name || "*").replace(/[^\w*]/gu, (sign) => `\\u{${sign.codePointAt(0).toString(16)}}`).replace(/\*+/g, ".*")}$`, "u");
    return ({ names }) => names[field].some((candidate) => pattern.test(candidate));
  }
  const [, user, host] = word.match(/^([^@]+@)([^@]+)$/) ?? [];
  return ({ names, text }) =>
    text.includes(word) || names.table.includes(word) || (user !== undefined && text.includes(user) && text.includes(`@${host}`));
}

// The address holds what differs from the page's first state, so that a reload or a link shows the same statements.
function remember(state) {
  const address = new URL(location.href);
  Object.entries(state).forEach(([name, value]) => (value ? address.searchParams.set(name, value) : address.searchParams.delete(name)));
  try {
    history.replaceState(null, "", address);
  } catch {
    // A sandboxed frame may not change its address.
  }
}

function addRanking(section) {
  const [list, more, found, partial, search] = ["#list", "#more", "#found span", "#partial", "input"].map((name) => section.querySelector(name));
  const rows = all("#list > details").map((element) => ({
    element,
    ...searchedFields(element),
    values: all(".figures > *", element).map((figure) => Number(figure.dataset.value)),
  }));
  const headings = all(".heading button");
  const controls = all(".controls [name]", section);
  const update = (showsAll) => {
    const tests = wordsOf(search.value).map(matcher);
    const filters = all("select", section).filter((select) => select.value);
    const matches = rows.filter((row) => filters.every((select) => row.element.dataset[select.name] === select.value) && tests.every((test) => test(row)));
    const shown = new Set(showsAll ? matches : matches.slice(0, Number(section.dataset.ranked)));
    rows.forEach((row) => (row.element.hidden = !shown.has(row)));
    more.hidden = shown.size === matches.length;
    found.textContent = found.dataset.text.replace("#", matches.length.toLocaleString("en"));
    partial.textContent = partial.dataset.text.replace("#", shown.size.toLocaleString("en"));
    partial.hidden = shown.size === rows.length && !section.querySelector("#found .lost");
    const sorted = headings.slice(1).find((heading) => heading.getAttribute("aria-pressed") === "true");
    remember({ ...Object.fromEntries(controls.map((control) => [control.name, control.value])), sort: sorted?.value });
  };
  const sortBy = (heading) => {
    const column = headings.indexOf(heading);
    rows.sort((a, b) => b.values[column] - a.values[column]);
    list.append(...rows.map((row) => row.element));
    headings.forEach((other) => other.setAttribute("aria-pressed", other === heading));
  };
  headings.forEach((heading) =>
    heading.addEventListener("click", () => {
      sortBy(heading);
      update(false);
    }),
  );
  more.addEventListener("click", () => update(true));

  const wanted = new URLSearchParams(location.search);
  const given = controls.filter((control) => wanted.has(control.name));
  given.forEach((control) => (control.value = wanted.get(control.name)));
  // An address from another night's report may name a server that this one lacks.
  given.filter((control) => control.selectedIndex < 0).forEach((select) => (select.value = ""));
  headings.filter((heading) => heading.value === wanted.get("sort")).forEach(sortBy);
  follow(section.querySelector(".controls"), () => update(false));
  if ((given.length > 0 || wanted.has("sort")) && !location.hash) section.scrollIntoView();
}

// A class name that is too long for its line breaks after a dot, and not in the middle of a word.
function addBreaks(element) {
  for (const text of [...element.childNodes].filter((node) => node.nodeType === Node.TEXT_NODE)) {
    const pieces = text.data.split(/(?<=[a-z]\.)(?=[A-Za-z])|(?<=[a-z])(?=\([A-Z])/);
    text.replaceWith(...pieces.flatMap((piece) => [piece, document.createElement("wbr")]).slice(0, -1));
  }
}

function openLinkedRule() {
  all("#rules > details").filter((rule) => `#${rule.id}` === location.hash).forEach((rule) => (rule.open = true));
}

all(".copy").forEach((button) => button.addEventListener("click", () => copy(button)));
all("#servers p, article :is(.lead, b, li, li > span), #checklist .dim div, .listing .name").forEach(addBreaks);
all(".charts select").forEach(addChartChoice);
all(".charts .group").forEach(addCursor);
all("#statements").forEach(addRanking);
["hashchange", "pageshow"].forEach((kind) => addEventListener(kind, openLinkedRule));
addEventListener("beforeprint", () => all("article details, #checklist details").forEach((part) => (part.open = true)));
