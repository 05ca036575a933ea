export { plainButton } from '../table/row.js';
