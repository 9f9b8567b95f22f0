package manifest

// Report is what applying a file did, or would do. Its lists follow the file's sections, and then names.
type Report struct {
	Changes []Change `json:"changes"`
	// Unlisted exist and are not in the file. They were left as they are.
	Unlisted []Unlisted `json:"unlisted"`
	// Skipped are in the file, and only another region can apply them.
	Skipped []Skipped `json:"skipped"`
}

// Entry names something that a section can have.
type Entry struct {
	Kind string `json:"kind"` // such as "namespace"
	Name string `json:"name"`
}

func (e Entry) String() string { return e.Kind + " " + e.Name }

// Change is an entry that is created or changed.
type Change struct {
	Entry
	Line     int       `json:"line"`
	Created  bool      `json:"created"`
	Settings []Setting `json:"settings"`
}

// Setting is a key's value before and after a Change, as the file spells it. One that is not set is "".
type Setting struct {
	Key  string `json:"key"`
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
}

// Unlisted is an entry that the file lacks or, with Keys, settings that its entry lacks.
type Unlisted struct {
	Entry
	Keys []string `json:"keys,omitempty"`
}

// Skipped is an entry that was not applied.
type Skipped struct {
	Entry
	Line   int    `json:"line"`
	Reason string `json:"reason"`
}
