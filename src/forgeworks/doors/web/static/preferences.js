// The language and the theme, kept in this browser. With no choice, each follows the browser's own.

const LANGUAGE_COOKIE = "forgeworks_language";
const YEAR_SECONDS = 365 * 24 * 3600;

const PREFERENCES = {
  language: {
    get: () => document.cookie.match(`${LANGUAGE_COOKIE}=([\\w-]*)`)?.[1] ?? "",
    set(language) {
      document.cookie = `${LANGUAGE_COOKIE}=${language}; path=/; max-age=${YEAR_SECONDS}; samesite=lax`;
      location.reload();
    },
  },
  theme: {
    get: () => document.documentElement.dataset.theme,
    set: (theme) => localStorage.setItem("theme", (document.documentElement.dataset.theme = theme)),
  },
};
const pickers = document.querySelectorAll("[data-prefers]");

function showChoices() {
  for (const picker of pickers) picker.value = PREFERENCES[picker.dataset.prefers].get();
}

for (const picker of pickers) {
  picker.addEventListener("change", () => {
    PREFERENCES[picker.dataset.prefers].set(picker.value);
    showChoices();
  });
}
showChoices();
