package store

// RemoteDriver is a Driver whose every call is a trip across a network. It is asked for much at once.
type RemoteDriver interface {
	Driver
	Remote()
}

// Remote reports whether tiles that are not cached come across a network, and so are best asked for early and together.
func (s *Snapshot) Remote() bool { return s.remote() }

func (d dataset) remote() bool {
	_, remote := d.store.driver.(RemoteDriver)
	return remote
}
