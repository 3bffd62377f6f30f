export type Format = 'text' | 'json' | 'markdown' | 'html';
