import java.lang.reflect.InvocationTargetException;
import java.sql.*;
import java.time.Instant;
import java.util.*;

/** Uses a gateway through JDBC, and prints each result as a line "# NAME", a line of columns, and its rows. */
public class Client {
    static final Calendar UTC = Calendar.getInstance(TimeZone.getTimeZone("UTC"));

    public static void main(String[] arguments) throws Exception {
        String url = arguments[0], dataset = arguments[1], table = dataset + ".surface";
        try (Connection connection = DriverManager.getConnection(url)) {
            Statement plain = connection.createStatement();
            print("scan", plain.executeQuery("SELECT * FROM " + table + " WHERE lat BETWEEN 40 AND 50 AND lon <= 10"));
            print("computed", plain.executeQuery("SELECT count(*) AS n, sum(member) AS total, 'é' AS text FROM " + table));
            try (var probe = connection.prepareStatement("SELECT * FROM (SELECT run, t2m FROM " + table + ") s WHERE 1=0")) {
                print("empty", probe.executeQuery());
            }

            PreparedStatement point = connection.prepareStatement(
                "SELECT lead_hours, t2m FROM " + table + " WHERE run = ? AND member = ? AND lat = ? AND lon = 20 AND t2m > ?");
            for (int member = 0; member < 2; member++) {
                point.setTimestamp(1, Timestamp.from(Instant.parse("2027-01-01T12:00:00Z")), UTC);
                point.setInt(2, member);
                point.setDouble(3, 45);
                point.setDouble(4, 0);
                print("point" + member, point.executeQuery());
            }
            point.close();
            PreparedStatement read = connection.prepareStatement("SELECT t2m_mean FROM read(?)");
            read.setString(1, arguments[2]);
            print("read", read.executeQuery());
            read.close();

            DatabaseMetaData about = connection.getMetaData();
            System.out.printf("# about%nname\tquote\tread_only%n%s\t%s\t%s%n",
                about.getDatabaseProductName(), about.getIdentifierQuoteString(), about.isReadOnly());
            System.out.printf("# failures%nmethod\tmessage%n");
            for (var getter : DatabaseMetaData.class.getMethods()) {
                if (getter.getDeclaringClass() == DatabaseMetaData.class) {
                    int code = getter.getName().contains("ResultSet") ? ResultSet.TYPE_FORWARD_ONLY : Types.INTEGER;
                    var values = Map.of(int.class, code, boolean.class, true, String.class, "surface");
                    Object[] given = Arrays.stream(getter.getParameterTypes()).map(values::get).toArray();
                    try {
                        if (getter.invoke(about, given) instanceof ResultSet rows) {
                            while (rows.next()) {}
                            rows.close();
                        }
                    } catch (InvocationTargetException failure) {
                        System.out.printf("%s\t%s%n", getter.getName(), failure.getCause().getMessage());
                    }
                }
            }
            print("types", about.getTypeInfo());
            print("catalogs", about.getCatalogs());
            print("schemas", about.getSchemas(null, dataset));
            print("tables", about.getTables(null, dataset, "%", null));
            print("columns", about.getColumns(null, dataset, "surf_ce", "%"));
            try {
                plain.executeUpdate("DELETE FROM " + table);
            } catch (SQLException refusal) {
                System.out.printf("# refusal%nmessage%n%s%n", refusal.getMessage().replace('\n', ' '));
            }
        }
    }

    static void print(String name, ResultSet rows) throws SQLException {
        ResultSetMetaData columns = rows.getMetaData();
        StringJoiner line = new StringJoiner("\t");
        for (int i = 1; i <= columns.getColumnCount(); i++) {
            line.add(columns.getColumnLabel(i));
        }
        System.out.printf("# %s%n%s%n", name, line);
        while (rows.next()) {
            line = new StringJoiner("\t");
            for (int i = 1; i <= columns.getColumnCount(); i++) {
                boolean isTime = columns.getColumnType(i) == Types.TIMESTAMP;
                line.add(String.valueOf(isTime ? rows.getTimestamp(i, UTC).toInstant() : rows.getObject(i)));
            }
            System.out.println(line);
        }
        rows.close();
    }
}
