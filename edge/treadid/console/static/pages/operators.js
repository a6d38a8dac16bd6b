import { button, toast } from "../actions.js";
import { get, send, url } from "../api.js";
import { ask, askAbout, confirm } from "../dialog.js";
import { Resource } from "../resource.js";
import { mayChange, operator } from "../session.js";
import {
  NAME,
  actions,
  detail,
  empty,
  field,
  heading,
  name,
  pill,
  select,
  table,
} from "../widgets.js";

const ROLES = { viewer: "Viewer", administrator: "Administrator" };
const PASSWORD = {
  name: "password",
  type: "password",
  autocomplete: "new-password",
  minlength: 10,
  maxlength: 200,
};

const path = (account) => `/operators/${account.id}`;

function add() {
  ask({
    title: "Add an operator",
    content: () => [
      field("Name", NAME),
      select("Role", ROLES, { name: "role" }),
      field("Password", { ...PASSWORD, required: true }),
      detail("At least 10 characters."),
    ],
    verb: "Add",
    submit: (body) =>
      send("POST", "/operators", { body }).then((added) => toast(`Added ${added.name}.`)),
  });
}

function editDialog(account) {
  return {
    title: `Edit ${account.name}`,
    content: () => [
      !account.local && select("Role", ROLES, { name: "role", value: account.role }),
      field("New password", PASSWORD),
      account.can_log_in
        ? detail("Leave it empty to keep theirs. A new one logs them out.")
        : detail("They cannot log in until they have a new one."),
    ],
    verb: "Save",
    submit: async ({ role = account.role, password }) => {
      const body = {
        role: role === account.role ? undefined : role,
        password: password || undefined,
      };
      await send("PATCH", path(account), { body, version: account.version });
      const changes = [
        body.role && `${account.name} now has the role ${ROLES[role]}.`,
        body.password && `${account.name} has a new password, and must log in with it.`,
      ];
      toast(changes.filter(Boolean).join(" ") || "Nothing was changed.");
    },
  };
}

function edit(account) {
  const reload = async () =>
    (await get(url("/operators"))).operators.find(({ id }) => id === account.id) ?? account;
  askAbout(account, reload, editDialog);
}

function remove(account) {
  const submit = () => send("DELETE", path(account), { version: account.version });
  confirm(
    `Remove ${account.name}?`,
    "They are logged out at once. Their entries stay in the audit log.",
    "Remove",
    submit,
    `Removed ${account.name}.`,
  );
}

function buttons(account) {
  const about = account.name;
  return actions(
    button("Edit", () => edit(account), { about }),
    button("Remove", () => remove(account), {
      about,
      style: "quiet danger",
      off: account.name === operator(),
    }),
  );
}

function who(account) {
  const notes = [
    account.name === operator() && "You.",
    account.local && "The first administrator, of this door alone.",
  ];
  const lockedOut = !account.can_log_in && [
    pill("bad", "Cannot log in"),
    detail("Their stored password cannot be read. Give them a new one under Edit."),
  ];
  return [name(account.name), detail(notes.filter(Boolean).join(" ")), lockedOut];
}

const COLUMNS = [
  { title: "Name", kind: "main", cell: who },
  { title: "Role", cell: (account) => ROLES[account.role] },
  { title: "Actions", kind: "buttons", cell: buttons },
];

export default function operators(signal) {
  const list = new Resource(() => url("/operators"), { signal });
  return () => [
    heading(
      "Operators",
      "Who may log in. A viewer can look, and change nothing.",
      mayChange() && button("Add an operator", add, { style: "primary" }),
    ),
    list.show((found) => table(COLUMNS, found.operators, empty("No operators"))),
  ];
}
