//! The facts about a machine that trees branch on, under Salt's names.

use natron_value::Map;

/// Reads the core grains.
pub fn detect() -> Map {
    Map::new()
}
