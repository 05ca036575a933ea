import './base.css';
import './tensor.css';
import './figure.css';
