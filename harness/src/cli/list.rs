//! An option whose value is a list, with commas.

const MOST_ITEMS: usize = 32;

#[derive(Debug, Clone, PartialEq)]
pub struct List<Item>(pub Vec<Item>);

impl<Item: PartialEq> List<Item> {
    pub fn parse(text: &str, parse: impl Fn(&str) -> Result<Item, String>) -> Result<Self, String> {
        let mut items = Vec::new();
        for entry in text.split(',').map(str::trim) {
            if entry.is_empty() {
                return Err("an entry of the list is empty".into());
            }
            if !items.is_empty() && entry.len() == 3 && entry.starts_with('0') && entry.parse::<u32>().is_ok()
            {
                return Err(
                    "a comma parts the entries, so write a number without one: 10000, not 10,000".into()
                );
            }
            let item = parse(entry).map_err(|error| format!("for '{entry}', {error}"))?;
            if items.contains(&item) {
                return Err(format!("'{entry}' is in the list twice"));
            }
            if items.len() == MOST_ITEMS {
                return Err(format!("the list can have at most {MOST_ITEMS} entries"));
            }
            items.push(item);
        }
        Ok(Self(items))
    }
}
