import js from '@eslint/js';
import typescript from 'typescript-eslint';

const markup = ['innerHTML', 'outerHTML', 'insertAdjacentHTML'].map(property => ({
  property,
  message: 'The renderer runs in untrusted notebooks: build DOM from data, with el().',
}));

const hostOnly = {
  group: ['@jupyter*', '@lumino/*', '@anywidget/*', '**/hosts/**'],
  message: 'The views run in every front end: only src/hosts/ may know which one.',
};

export default typescript.config(
  { ignores: ['dist', 'lib', 'src/generated'] },
  js.configs.recommended,
  typescript.configs.recommended,
  { rules: { eqeqeq: 'error', 'no-restricted-properties': ['error', ...markup] } },
  {
    files: ['src/**'],
    ignores: ['src/hosts/**'],
    rules: { 'no-restricted-imports': ['error', { patterns: [hostOnly] }] },
  },
);
