export { TableView } from '../table/table.js';
