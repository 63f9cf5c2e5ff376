import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";

const pageRows = 200;

export type Column<Row> = [heading: string, cell: (row: Row) => ComponentChildren, style?: string];

interface Props<Row> {
  label: string;
  columns: Column<Row>[];
  rows: readonly Row[];
  /** Keeps the focus with its row when rows move. */
  keyOf?(row: Row): string;
}

export function Table<Row>({ label, columns, rows, keyOf }: Props<Row>) {
  const [shown, setShown] = useState(pageRows);
  return (
    <div class="card table">
      <table aria-label={label}>
        <thead>
          <tr>
            {columns.map(([heading, , style]) => (
              <th key={heading} scope="col" class={style}>
                {heading}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.slice(0, shown).map((row, index) => (
            <tr key={keyOf?.(row) ?? index}>
              {columns.map(([heading, cell, style]) => (
                <td key={heading} class={style}>
                  {cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
      {rows.length > shown && (
        <button type="button" class="more" onClick={() => setShown(shown + pageRows)}>
          Show more of the {rows.length.toLocaleString("en")}
        </button>
      )}
    </div>
  );
}
