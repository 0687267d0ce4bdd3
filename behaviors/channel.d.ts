/** A name that differs on every run, so that pages cannot listen in. Each bundle receives it. */
declare const CHANNEL: string;
