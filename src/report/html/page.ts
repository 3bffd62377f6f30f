import type { Verdict } from '../wording.ts';
import { Html, markup, symbol, type Content } from './markup.ts';
import { STYLESHEET } from './stylesheet.ts';

export function page(title: string, body: Content): string {
  return markup`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>${title}</title>
<style>${new Html(STYLESHEET)}</style>
</head>
<body>
<main>
<header><p class="muted">kubeadm-upgrade</p><h1>${title}</h1></header>
${body}
</main>
</body>
</html>
`.source;
}

export function banner({ mark, headline, caveat }: Verdict, details?: Content): Html {
  const aside = caveat && markup`<p>${caveat}</p>`;
  return markup`<div class="banner ${mark}"><p class="headline">${symbol(mark)} ${headline}</p>${aside}${details}</div>\n`;
}
