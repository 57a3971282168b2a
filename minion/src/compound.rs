//! Running a compound command.

use natron_jobs::ClearResult;
use natron_model::{Call, CallResult};
use natron_value::Map;

/// Makes every call with `run`, also after one has failed, as Salt does. The job fails if any of them does.
pub fn run_parts(call: &Call, run: impl Fn(&Call) -> ClearResult) -> CallResult<ClearResult> {
    natron_catalogue::check_compound(call)?;
    let parts = call.parts();
    let mut returns = Map::new();
    let mut retcode = 0;
    for (position, part) in parts.iter().enumerate() {
        let result = run(part);
        if retcode == 0 {
            retcode = result.retcode;
        }
        // A function that is called again must not hide what it gave before.
        let name = match parts[..position].iter().filter(|earlier| earlier.function == part.function).count() {
            0 => part.function.clone(),
            earlier => format!("{} ({})", part.function, earlier + 1),
        };
        returns.insert(name, result.into_value());
    }
    Ok(ClearResult::returned(returns, retcode))
}
