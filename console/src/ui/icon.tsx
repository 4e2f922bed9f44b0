const PATHS = {
  activity: "M1.5 8.5h3l2-5.5 3 10 2-4.5h3",
  apps: "M2.5 2.5h4v4h-4zM9.5 2.5h4v4h-4zM2.5 9.5h4v4h-4zM9.5 9.5h4v4h-4z",
  chevron: "M6 4l4 4-4 4",
  close: "M4 4l8 8M12 4l-8 8",
  download: "M8 2.5v8M4.5 7.5L8 11l3.5-3.5M3 13.5h10",
  file: "M3.5 1.5h5.5l3.5 3.5v9.5h-9zM9 1.5V5h3.5",
  folder: "M1.5 3h4.5l1.5 2h7v8h-13z",
  images: "M8 2l6 3-6 3-6-3zM2 8l6 3 6-3M2 11l6 3 6-3",
  keys: "M2 11a3 3 0 1 0 6 0a3 3 0 1 0-6 0M7.2 8.8L13.5 2.5M11.5 4.5l2 2",
  link: "M4 12l8-8M6.5 4H12v5.5",
  newFile: "M3.5 1.5h5.5l3.5 3.5v9.5h-9zM8 7v5M5.5 9.5h5",
  newFolder: "M1.5 3h4.5l1.5 2h7v8h-13zM8 7v4M6 9h4",
  play: "M4.5 2.5l8.5 5.5-8.5 5.5z",
  plus: "M8 3v10M3 8h10",
  refresh: "M13.3 9.5A5.5 5.5 0 1 1 12.6 5M13 1.8V5.3H9.5",
  rename: "M2.5 13.5l.7-3.2 8-8 2.5 2.5-8 8z",
  runs: "M2 8a6 6 0 1 0 12 0A6 6 0 1 0 2 8M8 5v3.3l2.2 1.4",
  secrets: "M3.5 7h9v7h-9zM5.5 7V4.5a2.5 2.5 0 0 1 5 0V7",
  skills: "M9 1.5L3 9h4.5L7 14.5 13 7H8.5z",
  trash: "M2.5 4h11M6 4V2h4v2M4 4l.6 10h6.8L12 4",
  upload: "M8 11V3M4.5 6L8 2.5 11.5 6M3 13.5h10",
  workspaces: "M1.5 2.5h13v11h-13zM4.5 6l2 2-2 2M8.5 10.5h3",
};

export type IconName = keyof typeof PATHS;

export const Icon = ({ name }: { name: IconName }) => (
  <svg class={`icon ${name}-icon`} viewBox="0 0 16 16" aria-hidden="true">
    <path d={PATHS[name]} />
  </svg>
);

export function IconButton(props: {
  icon: IconName;
  label: string;
  disabled?: boolean;
  onClick(): void;
}) {
  return (
    <button
      type="button"
      class="quiet square"
      aria-label={props.label}
      title={props.label}
      disabled={props.disabled}
      onClick={props.onClick}
    >
      <Icon name={props.icon} />
    </button>
  );
}
