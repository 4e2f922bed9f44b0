import { useAction } from "../ui/hooks";
import { Problem } from "../ui/status";
import { changeSettings } from "./app_settings";

/** Takes effect at once. */
export function ComputerSwitch(props: { app: string; isOn: boolean; onChanged(): void }) {
  const action = useAction();
  const flip = () => changeSettings(props.app, { enabled: !props.isOn }).then(props.onChanged);
  return (
    <>
      <button
        type="button"
        role="switch"
        aria-checked={props.isOn}
        aria-label={`Give the agents of ${props.app} a computer`}
        onClick={() => action.start(flip)}
      >
        {props.isOn ? "On" : "Off"}
      </button>
      <Problem error={action.error} />
    </>
  );
}
