import { Card } from "../ui/layout";

export interface Series {
  name: string;
  tone: string;
  /** One for each of the chart's times. */
  values: number[];
}

const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });
const CLOCK_WITH_SECONDS = new Intl.DateTimeFormat(undefined, { timeStyle: "medium" });

/** The least of 2, 4, 6, 8, 10, 20 and so on that is not below `value`; half of it is whole. */
function ceilingOf(value: number): number {
  const step = 2 * 10 ** Math.max(Math.ceil(Math.log10(value)) - 1, 0);
  return Math.max(Math.ceil(value / step), 1) * step;
}

/** Bars over time. The series lie on top of each other if `isStacked`, or else in front. */
export function Chart(props: {
  title: string;
  times: number[];
  series: Series[];
  isStacked?: boolean;
  format(value: number): string;
}) {
  const { times, series, isStacked, format } = props;
  const valuesAt = (at: number) => series.map(({ values }) => values[at] ?? 0);
  const sum = (values: number[]) => values.reduce((a, b) => a + b, 0);
  const heightAt = (at: number) => (isStacked ? sum(valuesAt(at)) : Math.max(...valuesAt(at)));
  const peak = Math.max(...times.map((_, at) => heightAt(at)));
  const top = ceilingOf(peak);

  function renderColumn(time: number, at: number) {
    const values = valuesAt(at);
    const lines = series.map(({ name }, index) => `${name}: ${format(values[index] ?? 0)}`);
    return (
      <div key={time} title={[CLOCK_WITH_SECONDS.format(time), ...lines].join("\n")}>
        {values.map((value, index) => {
          const below = isStacked ? sum(values.slice(0, index)) : 0;
          const style = { bottom: `${(100 * below) / top}%`, height: `${(100 * value) / top}%` };
          return value > 0 && <i key={index} class={series[index]?.tone} style={style} />;
        })}
      </div>
    );
  }

  const legend = series.map(({ name, tone }) => (
    <small key={name} class="legend">
      <i class={tone} />
      {name}
    </small>
  ));
  const marks = [0, 0.5, 1].map((part) => times[Math.round(part * (times.length - 1))]);
  return (
    <Card title={props.title} actions={legend}>
      <div class="chart" role="img" aria-label={`${props.title}; the highest is ${format(peak)}`}>
        <div class="scale">
          {[top, top / 2, 0].map((value) => (
            <small key={value}>{format(value)}</small>
          ))}
        </div>
        <div class="bars">{times.map(renderColumn)}</div>
        <div class="times">
          {marks.map((time) => (
            <small key={time}>{CLOCK.format(time)}</small>
          ))}
        </div>
      </div>
    </Card>
  );
}
