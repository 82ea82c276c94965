package isotach.spark;

/** An error that a gateway has answered with, or a mistake in the options that name it. */
public final class Refusal extends IllegalArgumentException {
  private static final long serialVersionUID = 1;

  /** The kind of error, such as "invalid", "not_found" or "expired". */
  public final String kind;

  Refusal(String kind, String message) {
    super(message);
    this.kind = kind;
  }

  static Refusal invalid(String option, String message) {
    return new Refusal("invalid", option + ": " + message);
  }
}
