package field

// Hybrid says where a level that follows the terrain lies. Its pressure in Pa is A + B times the surface pressure.
// If IsHeight is set, its altitude in metres is A + B times that of the ground.
type Hybrid struct {
	A        float64 `json:"a"`
	B        float64 `json:"b"`
	IsHeight bool    `json:"is_height,omitempty"`
}
