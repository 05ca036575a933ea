import './base.css';
import './tensor.css';
import './figure.css';
import './graph.css';
import './diagram.css';
import './collection.css';
import './probe.css';
import './report.css';
