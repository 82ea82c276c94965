import java.sql.*;

/** Connects with each URL, and prints a line for it: the datasets that it sees and a count of rows, or its refusal. */
public class Login {
    public static void main(String[] urls) {
        for (String url : urls) {
            try (Connection connection = DriverManager.getConnection(url);
                 ResultSet datasets = connection.getMetaData().getSchemas();
                 PreparedStatement count = connection.prepareStatement("SELECT count(*) FROM shown.surface WHERE lat = ?")) {
                while (datasets.next()) {
                    System.out.print(datasets.getString(1) + " ");
                }
                count.setDouble(1, 0);
                try (ResultSet rows = count.executeQuery()) {
                    rows.next();
                    System.out.println(rows.getLong(1));
                }
            } catch (SQLException | RuntimeException refusal) { // the driver does not wrap them all
                System.out.println("refused: " + (refusal + " " + refusal.getCause()).replace('\n', ' '));
            }
        }
    }
}
