package api

import "encoding/json"

// Value is a variable's value: in JSON, a string, a number or a boolean, as the file has it.
type Value struct {
	Text    string
	Numeric bool
	Boolean bool // Text is "true" or "false"
}

// MarshalJSON writes a string, a number or a boolean.
func (v Value) MarshalJSON() ([]byte, error) {
	switch {
	case v.Numeric:
		return json.Marshal(json.Number(v.Text))
	case v.Boolean:
		return json.Marshal(v.Text == "true")
	}
	return json.Marshal(v.Text)
}

// UnmarshalJSON reads a string, a number or a boolean.
func (v *Value) UnmarshalJSON(data []byte) error {
	switch data[0] {
	case '"':
		*v = Value{}
		return json.Unmarshal(data, &v.Text)
	case 't', 'f':
		*v = Value{Text: string(data), Boolean: true}
		return nil
	}
	*v = Value{Numeric: true}
	return json.Unmarshal(data, (*json.Number)(&v.Text))
}
