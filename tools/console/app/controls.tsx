import { useRef } from "preact/hooks";
import { useKeys } from "./keys.ts";

interface Chosen {
  label: string;
  value: string;
  onChange(value: string): void;
}

export function Search({ label, value, onChange }: Chosen) {
  const input = useRef<HTMLInputElement>(null);
  useKeys({ "/": () => input.current?.focus() });
  return (
    <input
      ref={input}
      type="search"
      aria-label={label}
      placeholder={label}
      value={value}
      onInput={({ currentTarget }) => onChange(currentTarget.value)}
      onKeyDown={({ key, currentTarget }) => key === "Enter" && currentTarget.blur()}
    />
  );
}

/** `options` are pairs of a value and its label. */
export function Tabs(props: Chosen & { options: readonly (readonly [string, string])[] }) {
  return (
    <fieldset class="tabs" aria-label={props.label}>
      {props.options.map(([value, label]) => (
        <button
          key={value}
          type="button"
          aria-pressed={value === props.value}
          onClick={() => props.onChange(value)}
        >
          {label}
        </button>
      ))}
    </fieldset>
  );
}

export function Choice(props: Chosen & { options: readonly (readonly [string, string])[] }) {
  return (
    <select
      aria-label={props.label}
      value={props.value}
      onChange={({ currentTarget }) => props.onChange(currentTarget.value)}
    >
      {props.options.map(([value, label]) => (
        <option key={value} value={value}>
          {label}
        </option>
      ))}
    </select>
  );
}
