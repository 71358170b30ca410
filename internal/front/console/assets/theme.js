// @ts-check
// Lets the reader override the system's choice of light or dark.

const key = "redoubt.theme";
const themes = ["auto", "light", "dark"];

/** @param {HTMLElement} button */
export function offerThemes(button) {
  let theme = localStorage.getItem(key) ?? "auto";
  const apply = () => {
    document.documentElement.dataset.theme = theme;
    button.textContent = `Theme: ${theme}`;
  };
  button.addEventListener("click", () => {
    theme = themes[(themes.indexOf(theme) + 1) % themes.length];
    localStorage.setItem(key, theme);
    apply();
  });
  apply();
}
