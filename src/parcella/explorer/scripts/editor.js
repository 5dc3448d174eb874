// The forms that curate the selected domain, and the buttons that undo and save.
import { $, delegate } from "parcella/dom";

export function listenToEditor(page, session) {
  const selectedName = () => page.labelling.names[page.selected - 1];

  // The domain that the selected one has become stays selected.
  async function curate(action, value) {
    const [domain, place] = [selectedName(), page.selected];
    if (!(await session.edit({ action, domain, value }))) return;
    const selected = action === "merge" ? page.labelling.names.indexOf(value) + 1 : place;
    await page.update({ selected: action === "split" ? 0 : selected });
  }

  async function save() {
    const answer = await session.send("save", {}, "Saving all outputs");
    if (!answer) return;
    $("command").textContent = answer.command;
    $("saved").showModal();
  }

  delegate("submit", "[data-action]", (form, event) => {
    event.preventDefault();
    const [{ action }, { value }] = [form.dataset, form.elements.value];
    if (action === "number") session.edit({ action, value }, "Finding the domains again");
    else curate(action, value);
  });
  $("tint").addEventListener("change", () => curate("colour", $("tint").value));
  for (const action of ["undo", "redo"]) {
    $(action).addEventListener("click", () => session.edit({ action }));
  }
  $("save").addEventListener("click", save);
  addEventListener("keydown", (event) => {
    const isUndo = (event.ctrlKey || event.metaKey) && event.key.toLowerCase() === "z";
    if (!isUndo || event.target.matches("[type=text], [type=search], [type=number]")) return;
    event.preventDefault();
    $(event.shiftKey ? "redo" : "undo").click();
  });

  let filled = {};
  function fill() {
    const [work, { labelling, selected }] = [session.work, page];
    const now = { revision: work.revision, key: labelling.key, selected };
    // Otherwise what the user is typing would be lost, as when the tables arrive.
    if (JSON.stringify(now) !== JSON.stringify(filled)) fillForms(work, labelling, selected);
    filled = now;
  }
  page.addEventListener("update", fill);
  fill();
}

function fillForms(work, { names, titles, colours, reported }, selected) {
  $("undo").disabled = !work.canUndo;
  $("redo").disabled = !work.canRedo;
  $("save").disabled = !work.unsaved;
  $("numbering").hidden = !work.nNames;
  Object.assign($("n-domains"), { min: work.nNames, value: work.nDomains });
  $("names").replaceChildren(
    ...names.filter((name, i) => name === titles[i]).map((n) => new Option(n)),
  );
  const isEditable = reported && selected > 0;
  $("curation").hidden = !isEditable;
  $("unselected").hidden = isEditable;
  $("unselected").textContent = reported
    ? "Select a domain to rename, merge or split it."
    : "Only the reported level can be edited. The others follow it.";
  if (!isEditable) return;
  $("name").value = names[selected - 1];
  $("tint").value = colours[selected - 1];
  const others = titles.map((title, i) => new Option(title, names[i])).toSpliced(selected - 1, 1);
  $("target").replaceChildren(new Option("Merge into…", ""), ...others);
}
