// Changing a user, and showing a new token once.

import { clearProblems } from "./actions.js";

document.addEventListener("click", ({ target }) => {
  if (!target.dataset.change) return;
  const user = JSON.parse(target.dataset.change), dialog = document.getElementById("change-user"), form = dialog.firstElementChild;
  form.reset();
  clearProblems(form);
  form.dataset.call = `PUT /users/${user.id}`;
  for (const name of ["email", "role"]) form.elements[name].value = user[name];
  dialog.showModal();
});

const made = document.getElementById("made-token"), secret = made.querySelector("input");
made.addEventListener("close", () => (secret.value = ""));
document.getElementById("new-token").addEventListener("done", ({ detail }) => {
  secret.value = detail.token;
  made.showModal();
  secret.select();
});
