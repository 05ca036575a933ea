import js from '@eslint/js';
import typescript from 'typescript-eslint';

const markup = ['innerHTML', 'outerHTML', 'insertAdjacentHTML'].map(property => ({
  property,
  message: 'The renderer runs in untrusted notebooks: build DOM from data, with el().',
}));

export default typescript.config(
  { ignores: ['dist', 'lib', 'src/generated'] },
  js.configs.recommended,
  typescript.configs.recommended,
  { rules: { eqeqeq: 'error', 'no-restricted-properties': ['error', ...markup] } },
);
