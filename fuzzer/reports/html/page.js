const form = document.querySelector("form");
const bugs = [...document.querySelectorAll(".bug")];

function filter() {
  const { dsl, kind, status, text, count } = form.elements;
  const words = text.value.replaceAll("`", "").toLowerCase().split(/\s+/);
  for (const bug of bugs) {
    const has = (select) => !select.value || bug.dataset[select.name].split(" ").includes(select.value);
    bug.hidden = !([dsl, kind, status].every(has) && words.every((w) => bug.dataset.text.includes(w)));
  }
  count.value = `${bugs.filter((bug) => !bug.hidden).length} of ${bugs.length} shown`;
}

// A link may lead to an entry that is folded away, or that a filter hides.
function reveal() {
  const target = document.getElementById(decodeURIComponent(location.hash.slice(1)));
  const bug = target?.closest(".bug");
  if (!bug) return;
  if (bug.hidden) form.reset();
  filter();
  bug.open = target.open = true;
  target.scrollIntoView();
}

form.hidden = false;
form.addEventListener("input", filter);
form.addEventListener("submit", (event) => event.preventDefault());
addEventListener("hashchange", reveal);
addEventListener("pageshow", () => (filter(), reveal()));
