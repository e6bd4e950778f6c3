// Not a module: it has to run before the first paint.

document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "";
