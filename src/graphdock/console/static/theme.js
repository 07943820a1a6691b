// A classic script in the head, so that a chosen theme is set before the first paint.
document.documentElement.dataset.theme = localStorage.getItem("graphdock.theme") ?? "system";
